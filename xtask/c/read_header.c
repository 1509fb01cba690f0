// The peer of `show` and `check`: ggml reads a header, and does nothing with it.
#include <gguf.h>

int main(int argc, char **argv) {
    return argc < 2 || !gguf_init_from_file(argv[1], (struct gguf_init_params){.no_alloc = true});
}
