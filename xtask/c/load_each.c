// load_each LIBLLAMA FILE...: tries to load each file with this library, and prints what that says.
//
// It needs no header, so that it serves every build. The parameters only pass from one of llama.cpp's functions to
// another, and on x86-64 a struct that is larger than the real one does no harm there.
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct parameters { long fields[128]; };

int main(int argc, char **argv) {
    void *llama = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!llama) return fprintf(stderr, "%s\n", dlerror()), 1;

    void (*load_backends)(const char *) = dlsym(llama, "ggml_backend_load_all_from_path");
    struct parameters (*defaults)(void) = dlsym(llama, "llama_model_default_params");
    void *(*load)(const char *, struct parameters) = dlsym(llama, "llama_model_load_from_file");
    if (!load) load = dlsym(llama, "llama_load_model_from_file");
    if (!defaults || !load) return fprintf(stderr, "%s cannot load models\n", argv[1]), 1;
    if (load_backends) load_backends(dirname(argv[1]));

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(STDOUT_FILENO, STDERR_FILENO);
    for (int i = 2; i < argc; i++) {
        dprintf(STDOUT_FILENO, "\n== next file ==\n");
        // A build may abort on what it does not know.
        if (fork() == 0) {
            load(argv[i], defaults());
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
