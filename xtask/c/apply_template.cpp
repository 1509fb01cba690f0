// Applies chat templates to requests with llama.cpp's own code, as llama-server does, and with no model.
//
// The file named by the argument holds fields that end with a zero byte: the number of requests, each request, and
// then the templates. For each template and request, one field goes to standard output: "+" and the prompt, or "-"
// and the error.
#include <chrono>
#include <cstdio>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#if __has_include("chat.h")
#include "chat.h"
static std::string text_of(const common_chat_prompt & prompt) { return prompt.str(); }
#else
// Build 9222 comes without chat.h. These declarations have the layout that its libllama-common expects.
struct common_chat_tool_call { std::string name, arguments, id; };
struct common_chat_tool { std::string name, description, parameters; };
struct common_chat_msg {
    std::string role, content;
    std::vector<char> content_parts;
    std::vector<common_chat_tool_call> tool_calls;
    std::string reasoning_content, tool_name, tool_call_id;
};
struct common_chat_templates_inputs {
    std::vector<common_chat_msg> messages;
    std::string grammar, json_schema;
    bool add_generation_prompt = true;
    int continue_final_message = 0;
    bool use_jinja = true;
    std::vector<common_chat_tool> tools;
    int tool_choice = 0;
    bool parallel_tool_calls = false;
    int reasoning_format = 0;
    bool enable_thinking = true;
    std::chrono::system_clock::time_point now;
    std::map<std::string, std::string> chat_template_kwargs;
    bool add_bos = false, add_eos = false, force_pure_content = false;
};
struct common_chat_params {
    int format;
    std::string prompt;
    char other_fields[1024];
};
struct common_chat_templates;
struct keep { void operator()(common_chat_templates *) const {} };
std::unique_ptr<common_chat_templates, keep> common_chat_templates_init(
    const struct llama_model *, const std::string & source, const std::string & bos, const std::string & eos);
common_chat_params common_chat_templates_apply(const common_chat_templates *, const common_chat_templates_inputs &);
static std::string text_of(const std::string & prompt) { return prompt; }
#endif

// It is always 26 July 2024, the day that ggufix tells templates.
extern "C" time_t time(time_t *) noexcept { return 1721952000; }
std::chrono::system_clock::time_point std::chrono::system_clock::now() noexcept { return from_time_t(1721952000); }

static std::ifstream input;

static std::string field() {
    std::string text;
    std::getline(input, text, '\0');
    return text;
}

static common_chat_templates_inputs read_request() {
    common_chat_templates_inputs request;
    request.add_generation_prompt = field() == "true";
    common_chat_tool tool{field(), field(), field()};
    if (!tool.name.empty()) request.tools.push_back(tool);
    for (int count = std::stoi(field()); count > 0; count--) {
        common_chat_msg message;
        message.role = field();
        message.content = field();
        common_chat_tool_call call{field(), field(), field()};
        if (message.role == "tool") {
            message.tool_name = call.name;
            message.tool_call_id = call.id;
        } else if (!call.name.empty()) {
            message.tool_calls.push_back(call);
        }
        request.messages.push_back(message);
    }
    return request;
}

static std::string failed(size_t count, const std::string & error) {
    std::string fields;
    while (count--) fields += "-" + error + '\0';
    return fields;
}

static std::string apply_all(const std::string & source, const std::vector<common_chat_templates_inputs> & requests) {
    try {
        auto templates = common_chat_templates_init(nullptr, source, "<s>", "</s>");
        std::string fields;
        for (const auto & request : requests) {
            try {
                fields += "+" + text_of(common_chat_templates_apply(templates.get(), request).prompt) + '\0';
            } catch (const std::exception & error) {
                fields += failed(1, error.what());
            }
        }
        return fields;
    } catch (const std::exception & error) {
        return failed(requests.size(), error.what());
    }
}

int main(int, char ** argv) {
    setenv("TZ", "UTC", 1);
    input.open(argv[1], std::ios::binary);
    std::vector<common_chat_templates_inputs> requests;
    for (int count = std::stoi(field()); count > 0; count--) requests.push_back(read_request());

    for (std::string source = field(); input; source = field()) {
        // A template can crash the engine or keep it busy for ever, so each gets a process of its own.
        pid_t child = fork();
        int status = 0;
        if (child > 0) waitpid(child, &status, 0);
        if (child < 0) return 1;
        if (child == 0) alarm(120);
        std::string fields = child == 0 ? apply_all(source, requests) : failed(status ? requests.size() : 0, "crash");
        fwrite(fields.data(), 1, fields.size(), stdout);
        fflush(stdout);
        if (child == 0) _exit(0);
    }
}
