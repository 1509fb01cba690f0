// logits MODEL OUT ID...: writes the logits that follow these tokens to OUT, as 32-bit floats.
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_TOKENS = 64 };

static void errors_only(enum ggml_log_level level, const char *text, void *unused) {
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

// ggml's own handler starts a debugger, which takes seconds.
static void on_abort(const char *message) {
    fputs(message, stderr);
    _Exit(1);
}

int main(int argc, char **argv) {
    int count = argc - 3;
    if (count < 1 || count > MOST_TOKENS) return 2;
    llama_token tokens[MOST_TOKENS];
    for (int i = 0; i < count; i++) tokens[i] = atoi(argv[3 + i]);

    llama_log_set(errors_only, NULL);
    ggml_set_abort_callback(on_abort);
    llama_backend_init();
    struct llama_model_params params = llama_model_default_params();
    params.n_gpu_layers = 0;
    struct llama_model *model = llama_model_load_from_file(argv[1], params);
    if (!model) return 1;

    struct llama_context_params options = llama_context_default_params();
    options.n_ctx = options.n_batch = options.n_ubatch = MOST_TOKENS;
    options.n_threads = options.n_threads_batch = 1;
    options.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    struct llama_context *context = llama_init_from_model(model, options);
    if (!context || llama_decode(context, llama_batch_get_one(tokens, count))) return 1;

    size_t vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
    FILE *out = fopen(argv[2], "wb");
    return !out || fwrite(llama_get_logits_ith(context, -1), sizeof(float), vocabulary, out) != vocabulary || fclose(out);
}
