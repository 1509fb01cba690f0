// any_build LIBLLAMA: asks a llama.cpp of any age about files. It speaks as probe.c does, with these requests:
//   load PATH             load the file
//   judge PATH            load it and compute two tokens
//   keys PATH             the same, and report each key that the build looks for
//   logits PATH           the same, and report the first logits of the last token
//   tokenize PATH TEXT    load it, and report the tokens of the file TEXT, and the text that they give back
//
// It needs no header, so that it serves every build. Structs only pass from one of llama.cpp's functions to another,
// and on x86-64 one that is larger than the real one does no harm there. Link it with -rdynamic.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REQUESTS_PER_WORKER = 200, SECONDS_PER_REQUEST = 20 };
enum { CONTEXT = 64, DEFAULT_THREADS = 4, LOGITS = 64, MAX_TEXT = 1 << 16 };
struct opaque { _Alignas(8) int words[256]; };

static void *llama;
static bool reports_keys;
// What a worker leaves for its parent.
static struct { bool busy, loaded, finished; } *state;

// The function of this name, or else the one that older builds have in its place.
static void *find(const char *name, const char *older) {
    void *function = dlsym(llama, name);
    return function || !older ? function : dlsym(llama, older);
}

long gguf_find_key(const void *file, const char *key) {
    static long (*original)(const void *, const char *);
    if (!original) original = find("gguf_find_key", NULL);
    if (reports_keys) printf("key\t%s\n", key);
    return original(file, key);
}

// The numbers of the levels have changed over time, so an error is known by its words.
static void on_log(int level, const char *text, void *unused) {
    if (strstr(text, "error") || strstr(text, "failed to")) fputs(text, stderr);
}

static bool computes(void *model, bool reports_logits) {
    struct opaque (*defaults)(void) = find("llama_context_default_params", NULL);
    void *(*new_context)(void *, struct opaque) = find("llama_init_from_model", "llama_new_context_with_model");
    bool (*has_encoder)(void *) = find("llama_model_has_encoder", NULL);
    bool (*has_decoder)(void *) = find("llama_model_has_decoder", NULL);
    int (*encode)(void *, struct opaque) = find("llama_encode", NULL);
    int (*decode)(void *, struct opaque) = find("llama_decode", NULL);
    float *(*logits_of)(void *, int) = find("llama_get_logits_ith", NULL);
    void (*free_context)(void *) = find("llama_free", NULL);
    // The oldest builds take a first position and a sequence too.
    struct opaque (*batch)(int *, int, int, int) = find("llama_batch_get_one", NULL);

    // Every build begins with the sizes of the context and of the two batches. The two counts of threads have moved.
    struct opaque parameters = defaults();
    int *word = parameters.words;
    word[0] = word[1] = word[2] = CONTEXT;
    while (word[0] != DEFAULT_THREADS || word[1] != DEFAULT_THREADS) word++;
    word[0] = word[1] = 1;
    void *context = new_context(model, parameters);
    if (!context) return false;
    int tokens[] = {1, 2};
    int status = has_encoder(model) ? encode(context, batch(tokens, 2, 0, 0)) : 0;
    if (!status && (!has_encoder(model) || has_decoder(model))) status = decode(context, batch(tokens, 2, 0, 0));
    if (!status && reports_logits) {
        printf("result\t");
        for (int i = 0; i < LOGITS; i++) printf("%g ", logits_of(context, -1)[i]);
        printf("\n");
    }
    free_context(context);
    return status == 0;
}

static bool tokenizes(void *model, const char *path) {
    static char text[MAX_TEXT], back[2 * MAX_TEXT];
    static int tokens[MAX_TEXT];
    void *(*vocabulary_of)(void *) = find("llama_model_get_vocab", NULL);
    int (*tokenize)(void *, const char *, int, int *, int, bool, bool) = find("llama_tokenize", NULL);
    int (*detokenize)(void *, int *, int, char *, int, bool, bool) = find("llama_detokenize", NULL);
    void *vocabulary = vocabulary_of ? vocabulary_of(model) : model;
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    int count = tokenize(vocabulary, text, fread(text, 1, sizeof text, file), tokens, MAX_TEXT, true, true);
    fclose(file);
    if (count <= 0) return false;
    int length = detokenize(vocabulary, tokens, count, back, sizeof back, false, true);
    printf("result\t");
    for (int i = 0; i < count; i++) printf("%d ", tokens[i]);
    for (int i = 0; i < length; i++) printf("%02x", back[i] & 0xff);
    printf("\n");
    return length > 0;
}

static bool works(const char *verb, const char *path, const char *more) {
    struct opaque (*defaults)(void) = find("llama_model_default_params", NULL);
    void *(*load)(const char *, struct opaque) = find("llama_model_load_from_file", "llama_load_model_from_file");
    void (*free_model)(void *) = find("llama_model_free", "llama_free_model");
    reports_keys = !strcmp(verb, "keys");
    void *model = load(path, defaults());
    if (!model) return false;
    state->loaded = true;
    bool fine = true;
    if (!strcmp(verb, "tokenize")) fine = tokenizes(model, more);
    else if (strcmp(verb, "load")) fine = computes(model, !strcmp(verb, "logits"));
    free_model(model);
    return fine;
}

// Ends a request with the first line that went to standard error, which is a file in memory.
static void answer(bool fine, int status) {
    char said[600] = {0};
    if (pread(STDERR_FILENO, said, sizeof said - 1, 0) <= 0 && WIFSIGNALED(status))
        strcpy(said, strsignal(WTERMSIG(status)));
    said[strcspn(said, "\n")] = 0;
    for (char *c = said; *c; c++)
        if (*c < ' ' || *c > '~') *c = ' ';
    printf("\nsaid\t%s\nend\t%s\n", said, fine ? "ok" : state->loaded ? "crashed" : "refused");
    state->busy = false;
    fflush(stdout);
}

// The client waits for each answer before it asks again, so a worker that dies takes no unread request with it.
static void work(void) {
    static char request[1 << 14];
    for (int served = 0; served < REQUESTS_PER_WORKER; served++) {
        if (!fgets(request, sizeof request, stdin) || ftruncate(STDERR_FILENO, 0)) {
            state->finished = true;
            return;
        }
        lseek(STDERR_FILENO, 0, SEEK_SET);
        const char *verb = strtok(request, "\t\n"), *path = strtok(NULL, "\t\n"), *more = strtok(NULL, "\t\n");
        state->busy = true;
        state->loaded = false;
        alarm(SECONDS_PER_REQUEST);
        bool fine = works(verb, path, more);
        alarm(0);
        answer(fine, 0);
    }
}

int main(int argc, char **argv) {
    llama = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!llama) return fprintf(stderr, "%s\n", dlerror()), 1;
    void (*set_log)(void *, void *) = find("llama_log_set", NULL);
    void (*start)(void) = find("llama_backend_init", NULL);
    size_t (*count_backends)(void) = find("ggml_backend_reg_count", NULL);
    void (*load_backends)(const char *) = find("ggml_backend_load_all_from_path", NULL);
    set_log(on_log, NULL);
    if (load_backends && count_backends() == 0) load_backends(dirname(argv[1]));
    start();

    // Old builds start a debugger at every abort, if they find one.
    setenv("PATH", "/nonexistent", 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    // Most of the time would go into page faults, so a worker keeps the memory that it has freed.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    dup2(memfd_create("errors", 0), STDERR_FILENO);
    // A build may abort on any file, and then another worker takes over.
    while (!state->finished) {
        int status;
        pid_t worker = fork();
        if (worker == 0) {
            work();
            _exit(0);
        }
        if (worker < 0 || waitpid(worker, &status, 0) < 0 || (status && !state->busy)) return 1;
        if (state->busy) answer(false, status);
    }
    return 0;
}
