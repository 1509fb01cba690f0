// Asks a real llama.cpp about projectors, through its multimodal library.
//
// One request per line of standard input, with tabs between the words:
//   load PATH OPTIONS    load the file with the default settings, which also builds its graph once
//   trace PATH OPTIONS   the same, and report each key and tensor that the loader looks for
//   run PATH OPTIONS     load it, encode a small image and a short sound, and make a little speech
//   skim PATH OPTIONS    the same, but attention and plain products give zeros at once; they take most of the time
// The answer is any number of lines, then "end ok", "end refused" (does not load) or "end crashed".
//
// The options, with spaces between them, are for types that need something special:
//   mrope                the text model has positions in several dimensions
//   samples=N            the length of the sound
//   stream               the sound is fed as a stream
//   step, step-rows      speech begins with a step from the model's state, given as an embedding or as a row
//   phoneme              the first token is marked as one that is spoken
//   voice                speech is made in the file's default voice, also after a sound was encoded
//   codes=N, values=N, rows=N   what the sound is made from, in place of what that step gave
//
// The dynamic linker prefers our definitions to the libraries' own. That is how we see the loader's questions, and
// how we stand in for the text model, of which a projector needs little more than the width.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gguf.h>
#include <llama.h>
#include <mtmd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define ORIGINAL(function) \
    static __typeof__(function) *original; \
    if (!original) original = dlsym(RTLD_NEXT, #function)

enum { OK, REFUSED, CRASHED };
enum { IMAGE_SIDE = 32, USUAL_SAMPLES = 8000, MAX_SAMPLES = 1 << 17, CPU_SECONDS_PER_REQUEST = 20 };

static bool tracing, skimming, width_changed;
static const char *options;
static float samples[MAX_SAMPLES];
// The width of the text model. It outlives each request, because the next projector often has the same.
static int *text_width;
static char stand_in;

static int option(const char *name) {
    const char *found = strstr(options, name);
    return found ? atoi(found + strlen(name)) % MAX_SAMPLES : 0;
}

// Some projectors hold a small text model of their own, which must get the real answers.
int32_t llama_model_n_embd_inp(const struct llama_model *model) {
    ORIGINAL(llama_model_n_embd_inp);
    return (void *)model == &stand_in ? *text_width : original(model);
}

const struct llama_vocab *llama_model_get_vocab(const struct llama_model *model) {
    ORIGINAL(llama_model_get_vocab);
    return (void *)model == &stand_in ? (void *)&stand_in : original(model);
}

enum llama_rope_type llama_model_rope_type(const struct llama_model *model) {
    ORIGINAL(llama_model_rope_type);
    if ((void *)model != &stand_in) return original(model);
    return strstr(options, "mrope") ? LLAMA_ROPE_TYPE_MROPE : LLAMA_ROPE_TYPE_NORM;
}

int32_t llama_vocab_n_tokens(const struct llama_vocab *vocab) {
    ORIGINAL(llama_vocab_n_tokens);
    return (void *)vocab == &stand_in ? 0 : original(vocab);
}

llama_token llama_vocab_bos(const struct llama_vocab *vocab) { return 0; }

int32_t llama_tokenize(const struct llama_vocab *vocab, const char *text, int32_t length, llama_token *tokens,
                       int32_t room, bool add_special, bool parse_special) {
    if (room < 1) return 0;
    tokens[0] = 0;
    return 1;
}

uint32_t delay(void *) __asm__("_Z26llama_model_n_tokens_delayPK11llama_model");
uint32_t delay(void *model) { return 1; }

uint32_t embed(void *, void *, uint32_t, float *) __asm__("_Z29llama_model_get_tok_embd_rowsPK11llama_modelPKijPf");
uint32_t embed(void *model, void *tokens, uint32_t count, float *rows) { return count; }

int64_t gguf_find_key(const struct gguf_context *file, const char *key) {
    ORIGINAL(gguf_find_key);
    if (tracing) printf("key\t%s\n", key);
    return original(file, key);
}

#define TRACE_READING(result, function, type) \
    result function(const struct gguf_context *file, int64_t key) { \
        ORIGINAL(function); \
        if (tracing) printf("reads\t%s\t%s\n", gguf_get_key(file, key), type); \
        return original(file, key); \
    }
TRACE_READING(uint32_t, gguf_get_val_u32, "u32")
TRACE_READING(int32_t, gguf_get_val_i32, "i32")
TRACE_READING(float, gguf_get_val_f32, "f32")
TRACE_READING(bool, gguf_get_val_bool, "bool")
TRACE_READING(const char *, gguf_get_val_str, "str")

struct ggml_tensor *ggml_get_tensor(struct ggml_context *context, const char *name) {
    ORIGINAL(ggml_get_tensor);
    struct ggml_tensor *tensor = original(context, name);
    if (tracing && !tensor) printf("absent\t%s\n", name);
    return tensor;
}

void ggml_compute_forward_flash_attn_ext(void *params, struct ggml_tensor *result) {
    ORIGINAL(ggml_compute_forward_flash_attn_ext);
    if (skimming) memset(result->data, 0, ggml_nbytes(result));
    else original(params, result);
}

void ggml_compute_forward_mul_mat(void *params, struct ggml_tensor *result) {
    ORIGINAL(ggml_compute_forward_mul_mat);
    // Weights of any type can be multiplied with F32. Other pairs of types may abort, which we want to see.
    bool is_plain = result->src[1]->type == GGML_TYPE_F32 || result->src[1]->type == result->src[0]->type;
    if (skimming && is_plain && ggml_is_contiguous(result->src[0])) memset(result->data, 0, ggml_nbytes(result));
    else original(params, result);
}

static void say(const char *text) {
    fputs("said\t", stdout);
    for (; *text; text++) putchar((unsigned char)*text < ' ' || *text & 0x80 ? ' ' : *text);
    putchar('\n');
}

static void on_log(enum ggml_log_level level, const char *text, void *unused) {
    if (level != GGML_LOG_LEVEL_ERROR) return;
    const char *width = strstr(text, "mismatch between text model") ? strstr(text, "mmproj (n_embd") : NULL;
    if (width && !width_changed) width_changed = sscanf(width, "mmproj (n_embd = %d", text_width) == 1;
    else say(text);
}

static void leave(int outcome) {
    fflush(stdout);
    _exit(outcome);
}

static void on_abort(const char *message) {
    say(message);
    leave(CRASHED);
}

#ifdef MAKES_SPEECH
static bool streams(mtmd_context *context, int count) {
    mtmd_audio_stream *stream = mtmd_audio_stream_init(context, mtmd_audio_stream_params_default());
    if (!stream || mtmd_audio_stream_push(stream, samples, count) || mtmd_audio_stream_flush(stream, true)) return false;
    return mtmd_audio_stream_step(stream, 0) > 0;
}
#else
// Older builds copy the embeddings out without looking at their width. Too many values overwrite other memory, which
// crashes only now and then. We make it a failure every time.
void ggml_backend_tensor_get(const struct ggml_tensor *tensor, void *data, size_t offset, size_t size) {
    ORIGINAL(ggml_backend_tensor_get);
    if (tensor->op != GGML_OP_NONE && tensor->ne[0] != *text_width) on_abort("the embeddings have the wrong width");
    original(tensor, data, offset, size);
}
#endif

static bool encodes(mtmd_context *context, const mtmd_bitmap *media) {
    mtmd_input_chunks *chunks = mtmd_input_chunks_init();
    mtmd_input_text text = {.text = mtmd_default_marker(), .parse_special = true};
#ifdef TEXT_HAS_LENGTH
    text.text_len = strlen(text.text);
#endif
    if (mtmd_tokenize(context, chunks, &text, &media, 1)) return false;
    for (size_t i = 0; i < mtmd_input_chunks_size(chunks); i++) {
        const mtmd_input_chunk *chunk = mtmd_input_chunks_get(chunks, i);
        if (mtmd_input_chunk_get_type(chunk) == MTMD_INPUT_CHUNK_TYPE_TEXT) continue;
        if (mtmd_encode_chunk(context, chunk)) return false;
    }
    return true;
}

static bool encodes_sound(mtmd_context *context) {
    int count = option("samples=") ? option("samples=") : USUAL_SAMPLES;
#ifdef MAKES_SPEECH
    if (strstr(options, "stream")) return streams(context, count);
#endif
    return encodes(context, mtmd_bitmap_init_from_audio(count, samples));
}

#ifdef MAKES_SPEECH
static bool speaks(mtmd_context *context) {
    static int32_t codes[MAX_SAMPLES];
    static float values[MAX_SAMPLES];
    mtmd_gen_state *state = mtmd_gen_state_init(context, (struct mtmd_gen_state_params){.seed = 1});
    if (!state) return false;
    if (strstr(options, "voice")) {
        const mtmd_bitmap *voice = mtmd_gen_audio_get_voice(context, "default");
        if (!voice || !encodes(context, voice) || mtmd_gen_state_set_ref(context, state)) return false;
    }
    const struct mtmd_gen_inp usual = {
        .top_k = 2, .top_p = 1, .temp = 1, .penalty_repeat = 1, .speed = 1, .n_steps = 2};
    struct mtmd_gen_out out = {0};
    if (strstr(options, "step")) {
        struct mtmd_gen_inp step = usual;
        step.type = MTMD_GEN_PROCESS_TYPE_GEN_CODE;
        step.embd = values;
        if (strstr(options, "step-rows")) {
            step.feats = values;
            step.n_feats = *text_width;
        }
        if (mtmd_gen_audio_process(context, state, &step, &out)) return false;
    }
    struct mtmd_gen_inp sound = usual;
    sound.type = MTMD_GEN_PROCESS_TYPE_GEN_WAV;
    sound.n_codes = option("codes=");
    sound.n_feats = option("values=") + option("rows=") * *text_width;
    if (!sound.n_codes && !sound.n_feats) {
        sound.n_feats = out.n_feats;
        sound.n_codes = out.n_feats ? 0 : out.n_codes;
    }
    if (sound.n_codes) sound.codes = codes;
    if (sound.n_feats) sound.feats = values;
    return mtmd_gen_audio_process(context, state, &sound, &out) == 0;
}
#endif

// The files that we get hold only zeros. For TinyVoca that means that no token is spoken, which it refuses.
static void mark_first_phoneme(const char *path) {
    struct gguf_context *header = gguf_init_from_file(path, (struct gguf_init_params){.no_alloc = true});
    FILE *file = fopen(path, "r+b");
    if (!header || !file) return;
    int64_t classes = gguf_find_tensor(header, "a.gen.token_class");
    if (classes >= 0 && !fseek(file, gguf_get_data_offset(header) + gguf_get_tensor_offset(header, classes), SEEK_SET))
        fwrite(&(float){1}, sizeof(float), 1, file);
    fclose(file);
}

static int answer(const char *verb, const char *path) {
    static unsigned char pixels[3 * IMAGE_SIDE * IMAGE_SIDE];
    struct mtmd_context_params settings = mtmd_context_params_default();
    settings.use_gpu = false;
    settings.n_threads = 1;
    if (strstr(options, "phoneme")) mark_first_phoneme(path);
    tracing = !strcmp(verb, "trace");
    skimming = !strcmp(verb, "skim");
    mtmd_context *context = mtmd_init_from_file(path, (void *)&stand_in, settings);
    if (!context && width_changed) context = mtmd_init_from_file(path, (void *)&stand_in, settings);
    if (!context) return REFUSED;
    printf("width\t%d\n", *text_width);
    if (!skimming && strcmp(verb, "run")) return OK;

    if (mtmd_support_vision(context) && !encodes(context, mtmd_bitmap_init(IMAGE_SIDE, IMAGE_SIDE, pixels)))
        return CRASHED;
    if (mtmd_support_audio(context) && !encodes_sound(context)) return CRASHED;
    if (mtmd_support_audio(context) && !strstr(options, "voice")) return OK;
#ifdef MAKES_SPEECH
    if (mtmd_gen_audio_get_info(context).type != MTMD_GEN_AUDIO_TYPE_NONE && !speaks(context)) return CRASHED;
#endif
    return OK;
}

int main(void) {
    static char request[1 << 12];
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_AS, &(struct rlimit){64ull << 30, 64ull << 30});
    text_width = mmap(NULL, sizeof *text_width, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < MAX_SAMPLES; i++) samples[i] = (i % 40 - 20) / 100.0f;
    llama_log_set(on_log, NULL);
    mtmd_log_set(on_log, NULL);
    ggml_set_abort_callback(on_abort);
    llama_backend_init();
    while (fgets(request, sizeof request, stdin)) {
        const char *verb = strtok(request, "\t"), *path = strtok(NULL, "\t");
        options = strtok(NULL, "\t");
        if (!options) return 1;
        if (*text_width <= 0) *text_width = 1;
        int status;
        pid_t worker = fork();
        if (worker == 0) {
            setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS_PER_REQUEST, CPU_SECONDS_PER_REQUEST});
            leave(answer(verb, path));
        }
        if (worker < 0 || waitpid(worker, &status, 0) < 0) return 1;
        int outcome = WIFEXITED(status) ? WEXITSTATUS(status) : CRASHED;
        if (WIFSIGNALED(status)) dprintf(1, "\nsaid\t%s\n", strsignal(WTERMSIG(status)));
        dprintf(1, "end\t%s\n", outcome == OK ? "ok" : outcome == REFUSED ? "refused" : "crashed");
    }
}
