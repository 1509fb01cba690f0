// Prints what a real llama.cpp says that a model needs in memory, as llama-fit-params does, but in bytes.
//
//   memory MODEL SETTINGS...
//
// Each SETTINGS is CONTEXT,CACHE_TYPE,BATCH,SEQUENCES,FLASH_ATTENTION, such as 4096,q8_0,512,1,1. The answer to each
// is a line with the weights, the context and the compute buffer, or the word "refused". Nothing is allocated.
#include <llama.h>

#include <cstdio>
#include <cstring>
#include <map>

// llama.cpp exports this, but declares it in a header that it does not install.
struct llama_memory_breakdown_data {
    size_t model, context, compute;
};
std::map<ggml_backend_buffer_type_t, llama_memory_breakdown_data> llama_get_memory_breakdown(const llama_context *);

static ggml_type type_named(const char *name) {
    for (int id = 0; id < GGML_TYPE_COUNT; id++) {
        const char *known = ggml_type_name(ggml_type(id));
        if (known && !strcmp(known, name)) return ggml_type(id);
    }
    return GGML_TYPE_COUNT;
}

static void on_log(ggml_log_level level, const char *text, void *) {
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

static llama_context *create_context(llama_model *model, const char *settings) {
    llama_context_params params = llama_context_default_params();
    char type[16];
    int flash_attention;
    if (sscanf(settings, "%u,%15[^,],%u,%u,%d", &params.n_ctx, type, &params.n_ubatch, &params.n_seq_max,
               &flash_attention) != 5) return nullptr;
    params.type_k = params.type_v = type_named(type);
    if (params.type_k == GGML_TYPE_COUNT) return nullptr;
    params.flash_attn_type = flash_attention ? LLAMA_FLASH_ATTN_TYPE_AUTO : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    // Here llama.cpp's programs differ from the defaults of its library.
    params.swa_full = false;
    params.kv_unified = params.n_seq_max > 1;
    return llama_init_from_model(model, params);
}

int main(int count, char **arguments) {
    llama_log_set(on_log, nullptr);
    llama_backend_init();
    llama_model_params params = llama_model_default_params();
    params.no_alloc = true;
#ifdef HAS_LOAD_MODE
    params.load_mode = LLAMA_LOAD_MODE_NONE;
#else
    params.use_mmap = false;
#endif
    llama_model *model = count > 1 ? llama_model_load_from_file(arguments[1], params) : nullptr;
    for (int at = 2; at < count; at++) {
        llama_context *context = model ? create_context(model, arguments[at]) : nullptr;
        if (!context) {
            puts("refused");
            continue;
        }
        llama_memory_breakdown_data sum = {};
        for (const auto &[buffer_type, part] : llama_get_memory_breakdown(context)) {
            sum.model += part.model;
            sum.context += part.context;
            sum.compute += part.compute;
        }
#ifndef HAS_LOAD_MODE
        // Build 9222 counts the one compute buffer once for each backend that uses it: the CPU, and BLAS.
        if (ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_ACCEL)) sum.compute /= 2;
#endif
        printf("%zu %zu %zu\n", sum.model, sum.context, sum.compute);
        fflush(stdout);
        llama_free(context);
    }
}
