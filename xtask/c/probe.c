// Asks a real llama.cpp about files, and reports what it looks for in them.
//
// One request per line of standard input, with tabs between the words:
//   list                  the architectures and tensor types of this build
//   vocab PATH            load the tokenizer only
//   trace PATH NAME...    walk the loader with made-up tensors: every required one, and the optional NAMEs
//   load PATH             load the file
//   draft PATH            the same, with the blocks for multi-token prediction, as for drafting
//   run PATH              load it, compute two tokens, and report the operations that use each tensor
//   judge PATH            the same, in a process that has seen no other file
// The answer is any number of lines, then "end ok", "end refused" (does not load) or "end crashed".
//
// The dynamic linker prefers our definitions to the libraries' own, which is how we see the loader's questions.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gguf.h>
#include <llama.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CREATE_TENSOR                                                                                        \
    "_ZN18llama_model_loader13create_tensorERK13llama_hparamsPKSt6vectorISt4pairIP19ggml_backend_deviceP24ggml_" \
    "backend_buffer_typeESaIS9_EESD_SD_SD_RK11LLM_TN_IMPLRKSt16initializer_listIlEi"
#define GET_WEIGHT "_ZNK18llama_model_loader10get_weightEPKc"
#define DONE_GETTING_TENSORS "_ZNK18llama_model_loader20done_getting_tensorsEb"
#define ORIGINAL(function, symbol) \
    static __typeof__(function) *original; \
    if (!original) original = dlsym(RTLD_NEXT, symbol)

// Layouts and flags of llama.cpp's own C++ types.
enum { NOT_REQUIRED = 1, DUPLICATED = 2, SKIP = 4, ALLOW_RESHAPE = 16 };
struct string { char *heap; size_t length; char small[16]; };
struct tensor_name { int architecture, tensor; const char *suffix; int block; };
struct tensor_info { int layer; enum ggml_op op; };
struct dims { const int64_t *sizes; size_t count; };

struct string spell(const struct tensor_name *) __asm__("_ZNK11LLM_TN_IMPL3strB5cxx11Ev");
const struct tensor_info *info_for(int) __asm__("_Z19llm_tensor_info_for10llm_tensor");
const char *architecture_name(int) __asm__("_Z13llm_arch_name8llm_arch");
void require_weight(void *, const char *) __asm__("_ZNK18llama_model_loader14require_weightEPKc");
struct ggml_tensor *create_tensor(void *, void *, void *, void *, void *, void *, const struct tensor_name *,
                                  const struct dims *, int) __asm__(CREATE_TENSOR);
void *get_weight(void *, const char *) __asm__(GET_WEIGHT);
void done_getting_tensors(void *, bool) __asm__(DONE_GETTING_TENSORS);

enum { MAX_TENSORS = 1 << 14, REQUESTS_PER_WORKER = 200, SECONDS_PER_REQUEST = 20 };
static char request[1 << 16];
static const char *offered;
static bool tracing, traced;
static size_t made_up;
static sigjmp_buf aborted;
// What a worker leaves for its parent.
static struct { bool busy, loaded, finished; } *state;

int64_t gguf_find_key(const struct gguf_context *file, const char *key) {
    ORIGINAL(gguf_find_key, "gguf_find_key");
    if (tracing) printf("key\t%s\n", key);
    return original(file, key);
}

void *get_weight(void *loader, const char *name) {
    ORIGINAL(get_weight, GET_WEIGHT);
    if (tracing && !traced) printf("peek\t%s\n", name);
    return original(loader, name);
}

static bool is_offered(const char *name) {
    char word[300];
    snprintf(word, sizeof word, "\t%s\t", name);
    return strstr(offered, word);
}

struct ggml_tensor *create_tensor(void *loader, void *hparams, void *cpu, void *input, void *output, void *layer,
                                  const struct tensor_name *id, const struct dims *dims, int flags) {
    ORIGINAL(create_tensor, CREATE_TENSOR);
    if (!tracing) return original(loader, hparams, cpu, input, output, layer, id, dims, flags);

    char name[128], stem[128], number[16];
    struct string spelled = spell(id);
    bool small = spelled.length < sizeof spelled.small;
    snprintf(name, sizeof name, "%s", small ? spelled.small : spelled.heap);
    if (!small) free(spelled.heap);
    int digits = snprintf(number, sizeof number, ".%d.", id->block);
    const char *at = strstr(name, number);
    if (at) snprintf(stem, sizeof stem, "%.*s.N.%s", (int)(at - name), name, at + digits);
    else strcpy(stem, name);

    bool optional = flags & NOT_REQUIRED, present = !optional || is_offered(stem) || is_offered(name);
    bool skipped = flags & SKIP || info_for(id->tensor)->op == GGML_OP_NONE;
    printf("tensor\t%s\t%d\t%s%s%s%s", stem, id->block, optional ? "o" : "", present ? "p" : "", skipped ? "s" : "",
           flags & ALLOW_RESHAPE ? "r" : "");
    for (size_t i = 0; i < dims->count; i++) printf("\t%lld", (long long)dims->sizes[i]);
    putchar('\n');
    if (!present || skipped) return NULL;

    static struct ggml_tensor tensors[MAX_TENSORS];
    struct ggml_tensor *tensor = &tensors[made_up++ % MAX_TENSORS];
    for (size_t i = 0; i < GGML_MAX_DIMS; i++) tensor->ne[i] = i < dims->count ? dims->sizes[i] : 1;
    return ggml_set_name(tensor, name);
}

void done_getting_tensors(void *loader, bool partial) {
    ORIGINAL(done_getting_tensors, DONE_GETTING_TENSORS);
    if (!tracing) return original(loader, partial);
    if (partial) puts("partial");
    traced = true;
    require_weight(loader, "");  // C cannot throw, and only an exception leaves the loader tidily
}

static void say(const char *text) {
    fputs("said\t", stdout);
    for (; *text; text++) putchar((unsigned char)*text < ' ' || *text & 0x80 ? ' ' : *text);
    putchar('\n');
}

static void on_log(enum ggml_log_level level, const char *text, void *unused) {
    if (level == GGML_LOG_LEVEL_ERROR && !traced) say(text);
}

static void on_abort(const char *message) {
    say(message);
    if (tracing) siglongjmp(aborted, 1);
    fflush(stdout);
    _exit(1);
}

static bool on_node(struct ggml_tensor *node, bool asking, void *unused) {
    for (int i = 0; i < GGML_MAX_SRC && !node->view_src; i++) {
        const struct ggml_tensor *source = node->src[i], *root = source && source->view_src ? source->view_src : source;
        if (root && root->buffer && ggml_backend_buffer_get_usage(root->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS)
            printf("use\t%s\t%s.%d%s\n", root->name, ggml_op_name(node->op), i, root == source ? "" : ".view");
    }
    return false;
}

static bool computes(struct llama_model *model, bool watch) {
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = params.n_ubatch = 64;
    params.n_threads = params.n_threads_batch = 1;
    if (watch) params.cb_eval = on_node;
    struct llama_context *context = llama_init_from_model(model, params);
    if (!context) return false;
    llama_token tokens[] = {1, 2};
    bool encodes = llama_model_has_encoder(model);
    int status = encodes ? llama_encode(context, llama_batch_get_one(tokens, 2)) : 0;
    if (!status && (!encodes || llama_model_has_decoder(model))) status = llama_decode(context, llama_batch_get_one(tokens, 2));
    llama_free(context);
    return status == 0;
}

static const char *list(void) {
    for (int id = 0; id < 1000; id++)
        if (!strstr(architecture_name(id), "unknown")) printf("architecture\t%s\n", architecture_name(id));
    for (int id = 0; id < GGML_TYPE_COUNT; id++)
        if (ggml_blck_size(id)) printf("type\t%d\n", id);
    return "ok";
}

static const char *answer(const char *verb, const char *path) {
    if (!strcmp(verb, "list")) return list();
    struct llama_model_params params = llama_model_default_params();
    params.n_gpu_layers = 0;
    params.use_extra_bufts = false;
    params.vocab_only = !strcmp(verb, "vocab");
#ifdef HAS_LOAD_MTP
    params.load_mtp = !strcmp(verb, "draft");
#endif
    tracing = !strcmp(verb, "trace");
    traced = false;
    if (sigsetjmp(aborted, 0)) return "refused";
    struct llama_model *model = llama_model_load_from_file(path, params);
    if (!model) return traced ? "ok" : "refused";
    state->loaded = true;
    bool only_loads = params.vocab_only || !strcmp(verb, "load") || !strcmp(verb, "draft");
    bool fine = only_loads || computes(model, !strcmp(verb, "run"));
    llama_model_free(model);
    return fine ? "ok" : "crashed";
}

// The client waits for each answer before it asks again, so a worker that dies takes no unread request with it.
static void work(void) {
    static char buffer[1 << 20];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    for (int served = 0; served < REQUESTS_PER_WORKER; served++) {
        if (!fgets(request, sizeof request, stdin)) {
            state->finished = true;
            return;
        }
        request[strcspn(request, "\n")] = '\t';
        offered = strdup(request);
        const char *verb = strtok(request, "\t"), *path = strtok(NULL, "\t");
        state->busy = true;
        state->loaded = false;
        alarm(SECONDS_PER_REQUEST);
        printf("end\t%s\n", answer(verb, path));
        alarm(0);
        state->busy = false;
        fflush(stdout);
        if (!strcmp(verb, "judge")) return;
    }
}

int main(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_AS, &(struct rlimit){64ull << 30, 64ull << 30});
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    llama_log_set(on_log, NULL);
    ggml_set_abort_callback(on_abort);
    llama_backend_init();
    while (!state->finished) {
        int status;
        pid_t worker = fork();
        if (worker == 0) {
            work();
            _exit(0);
        }
        if (worker < 0 || waitpid(worker, &status, 0) < 0 || (status && !state->busy)) return 1;
        if (!state->busy) continue;
        if (WIFSIGNALED(status)) dprintf(1, "\nsaid\t%s\n", strsignal(WTERMSIG(status)));
        dprintf(1, "end\t%s\n", state->loaded ? "crashed" : "refused");
        state->busy = false;
    }
}
