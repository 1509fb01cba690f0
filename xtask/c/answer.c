// answer MODEL ID...: prints what any kind of text model makes of these tokens, as raw 32-bit floats. That is the
// logits of a decoder, the scores of a reranker, or else the embedding of the last token.
// answer --quantize MODEL OUT FILE_TYPE: quantizes as llama-quantize does. FILE_TYPE is a number of enum llama_ftype.
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TOKENS = 64 };

static void errors_only(enum ggml_log_level level, const char *text, void *unused) {
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

// ggml's own handler starts a debugger, which takes seconds.
static void on_abort(const char *message) {
    fputs(message, stderr);
    _Exit(1);
}

static int print(const float *values, size_t count) {
    return !values || fwrite(values, sizeof(float), count, stdout) != count;
}

static int quantize(const char *model, const char *out, int file_type) {
    struct llama_model_quantize_params params = llama_model_quantize_default_params();
    params.ftype = file_type;
    params.nthread = 1;
    params.allow_requantize = true;
    return llama_model_quantize(model, out, &params) != 0;
}

int main(int argc, char **argv) {
    llama_log_set(errors_only, NULL);
    ggml_set_abort_callback(on_abort);
    llama_backend_init();
    if (argc == 5 && !strcmp(argv[1], "--quantize")) return quantize(argv[2], argv[3], atoi(argv[4]));

    int count = argc - 2;
    if (count < 1 || count > MAX_TOKENS) return 2;
    llama_token tokens[MAX_TOKENS];
    for (int i = 0; i < count; i++) tokens[i] = atoi(argv[2 + i]);
    struct llama_batch batch = llama_batch_get_one(tokens, count);

    struct llama_model_params params = llama_model_default_params();
    params.n_gpu_layers = 0;
    struct llama_model *model = llama_model_load_from_file(argv[1], params);
    if (!model) return 1;
    char architecture[64] = "";
    llama_model_meta_val_str(model, "general.architecture", architecture, sizeof architecture);
    bool is_reranker = llama_model_cls_label(model, 0) != NULL;
    bool embeds = strstr(architecture, "bert") || strstr(architecture, "embedding") || !llama_model_has_decoder(model);

    struct llama_context_params options = llama_context_default_params();
    options.n_ctx = options.n_batch = options.n_ubatch = MAX_TOKENS;
    options.n_threads = options.n_threads_batch = 1;
    options.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    options.embeddings = embeds;
    options.pooling_type = is_reranker ? LLAMA_POOLING_TYPE_RANK : LLAMA_POOLING_TYPE_NONE;
    struct llama_context *context = llama_init_from_model(model, options);
    if (!context) return 1;
    if (llama_model_has_encoder(model) && llama_encode(context, batch)) return 1;
    if (llama_model_has_decoder(model) && llama_decode(context, batch)) return 1;

    if (is_reranker) return print(llama_get_embeddings_seq(context, 0), llama_model_n_cls_out(model));
    if (embeds) return print(llama_get_embeddings_ith(context, -1), llama_model_n_embd(model));
    return print(llama_get_logits_ith(context, -1), llama_vocab_n_tokens(llama_model_get_vocab(model)));
}
