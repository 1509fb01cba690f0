// tokenize MODEL: prints the ids at which generation stops, then a line of ids for each text on standard input.
// A zero byte ends each text. llama.cpp's errors go to standard error, and a refusal exits with 1.
#include <llama.h>
#include <stdio.h>
#include <sys/resource.h>

enum { MOST_TOKENS = 4096 };

static void on_log(enum ggml_log_level level, const char *text, void *unused) {
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    llama_log_set(on_log, NULL);
    llama_backend_init();
    struct llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
    if (!model) return 1;
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    for (llama_token id = 0; id < llama_vocab_n_tokens(vocab); id++) {
        if (llama_vocab_is_eog(vocab, id)) printf("%d ", id);
    }
    putchar('\n');

    char *text = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getdelim(&text, &room, 0, stdin)) > 0; putchar('\n')) {
        llama_token tokens[MOST_TOKENS];
        int count = llama_tokenize(vocab, text, length - 1, tokens, MOST_TOKENS, true, true);
        if (count < 0) return 1;
        for (int at = 0; at < count; at++) printf("%d ", tokens[at]);
    }
    return 0;
}
