// generate MODEL [ADAPTER]: prints the ids of a fixed prompt, and the text that greedy sampling adds to it.
// generate --load MODEL only loads. llama.cpp's errors go to standard error, and a refusal exits with 1.
#include <llama.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

enum { CONTEXT = 128, NEW_TOKENS = 12 };
static const char PROMPT[] = "In 1969, the astronauts' \"giant leap\" was watched by";

static void errors_only(enum ggml_log_level level, const char *text, void *unused) {
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    bool load_only = argc > 2 && !strcmp(argv[1], "--load");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    llama_log_set(errors_only, NULL);
    llama_backend_init();
    struct llama_model_params params = llama_model_default_params();
    params.n_gpu_layers = 0;
    params.use_extra_bufts = false;
    struct llama_model *model = llama_model_load_from_file(argv[1 + load_only], params);
    if (!model || load_only) return !model;

    struct llama_context_params options = llama_context_default_params();
    options.n_ctx = options.n_batch = options.n_ubatch = CONTEXT;
    options.n_threads = options.n_threads_batch = 1;
    struct llama_context *context = llama_init_from_model(model, options);
    if (!context) return 1;
    if (argc > 2) {
        struct llama_adapter_lora *adapter = llama_adapter_lora_init(model, argv[2]);
        if (!adapter || llama_set_adapters_lora(context, &adapter, 1, &(float){1})) return 1;
    }

    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    llama_token tokens[CONTEXT];
    int count = llama_tokenize(vocab, PROMPT, strlen(PROMPT), tokens, CONTEXT - NEW_TOKENS, true, true);
    if (count <= 0) return 1;
    for (int at = 0; at < count; at++) printf("%d ", tokens[at]);
    struct llama_sampler *greedy = llama_sampler_init_greedy();
    for (int made = 0; made < NEW_TOKENS; made++, count = 1) {
        if (llama_decode(context, llama_batch_get_one(tokens, count))) return 1;
        tokens[0] = llama_sampler_sample(greedy, context, -1);
        char piece[256];
        int length = llama_token_to_piece(vocab, tokens[0], piece, sizeof piece, 0, true);
        if (length > 0) fwrite(piece, 1, length, stdout);
    }
    return 0;
}
