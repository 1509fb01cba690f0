// encode_media MODEL PROJECTOR IN OUT SIDE: writes the embeddings of one piece of media to OUT, as 32-bit floats.
// IN holds the RGB bytes of a square image or, if SIDE is 0, samples of sound as 32-bit floats.
#include <llama.h>
#include <mtmd.h>
#include <stdio.h>
#include <stdlib.h>

static void errors_only(enum ggml_log_level level, const char *text, void *unused) {
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

int main(int argc, char **argv) {
    static float media[1 << 20];
    FILE *in, *out;
    if (argc != 6 || !(in = fopen(argv[3], "rb")) || !(out = fopen(argv[4], "wb"))) return 2;
    size_t bytes = fread(media, 1, sizeof media, in), side = atoi(argv[5]);
    if (side && bytes != 3 * side * side) return 2;
    const mtmd_bitmap *bitmap = side ? mtmd_bitmap_init(side, side, (unsigned char *)media)
                                     : mtmd_bitmap_init_from_audio(bytes / sizeof(float), media);

    llama_log_set(errors_only, NULL);
    mtmd_log_set(errors_only, NULL);
    llama_backend_init();
    struct llama_model_params params = llama_model_default_params();
    params.n_gpu_layers = 0;
    struct llama_model *model = llama_model_load_from_file(argv[1], params);
    if (!model) return 1;

    struct mtmd_context_params options = mtmd_context_params_default();
    options.use_gpu = options.warmup = false;
    options.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    // Without a lower bound on tokens, a small image keeps its size.
    options.n_threads = options.image_min_tokens = 1;
    mtmd_context *context = mtmd_init_from_file(argv[2], model, options);
    mtmd_input_chunks *chunks = mtmd_input_chunks_init();
    mtmd_input_text text = {.text = mtmd_default_marker(), .parse_special = true};
    if (!context || mtmd_tokenize(context, chunks, &text, &bitmap, 1)) return 1;

    for (size_t i = 0; i < mtmd_input_chunks_size(chunks); i++) {
        const mtmd_input_chunk *chunk = mtmd_input_chunks_get(chunks, i);
        if (mtmd_input_chunk_get_type(chunk) == MTMD_INPUT_CHUNK_TYPE_TEXT) continue;
        if (mtmd_encode_chunk(context, chunk)) return 1;
        size_t floats = mtmd_input_chunk_get_n_tokens(chunk) * llama_model_n_embd_inp(model);
        if (fwrite(mtmd_get_output_embd(context), sizeof(float), floats, out) != floats) return 1;
    }
    return fclose(out) != 0;
}
