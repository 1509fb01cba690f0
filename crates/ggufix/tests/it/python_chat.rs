//! Chat templates as llama-cpp-python runs them.

use ggufix::{Runtime, Verdict};
use ggufix_testkit::{Case, Gguf};

use crate::tokenizer::{CHATML, TEMPLATE, chatty};

fn after(piece: &str) -> Gguf {
    chatty().key(TEMPLATE, format!("{piece}{CHATML}"))
}

fn case(model: &Gguf, runtime: &str) -> Case {
    Case::of(model).runtimes(&[runtime.parse().unwrap()])
}

fn verdicts(model: &Gguf) -> Vec<Verdict> {
    let report = Case::of(model).runtimes(&[Runtime::LLAMA_CPP, Runtime::LLAMA_CPP_PYTHON]).check();
    report.verdicts.into_iter().map(|(_, verdict)| verdict).collect()
}

#[test]
fn its_jinja2_has_what_llama_cpp_lacks() {
    assert_eq!(verdicts(&after("{% raw %}{% endraw %}")), [Verdict::Fails, Verdict::Runs]);
}

#[test]
fn a_syntax_error_in_any_template_stops_loading() {
    let model = chatty().key("tokenizer.chat_template.rag", "{% if %}");
    case(&model, "llama-cpp-python").pinned().declines("unloadable-template", "tokenizer.chat_template.rag");
    assert_eq!(verdicts(&model), [Verdict::Runs, Verdict::Fails]);
    case(&after("{% if %}"), "llama-cpp-python").finds("unloadable-template", "does not load");
}

#[test]
fn a_misspelt_filter_stops_loading_unless_an_if_is_directly_around_it() {
    let in_loop = after("{% if false %}{% for m in messages %}{{ m | tojsn }}{% endfor %}{% endif %}");
    case(&in_loop, "llama-cpp-python").finds("unloadable-template", "tojsn");
    let in_if = after("{% for m in messages %}{% if false %}{{ m | tojsn }}{% endif %}{% endfor %}");
    assert_eq!(verdicts(&in_if)[1], Verdict::Runs);
}

#[test]
fn the_template_for_tools_is_compiled_but_not_used() {
    let model = chatty().key("tokenizer.chat_template.tool_use", format!("{{{{ 1 / 0 }}}}{CHATML}"));
    assert_eq!(verdicts(&model)[1], Verdict::Runs);
}

#[test]
fn the_name_chatml_is_not_understood() {
    case(&chatty().key(TEMPLATE, "chatml"), "llama-cpp-python").finds("template-without-messages", "for the prompt");
}

#[test]
fn older_releases_lack_tags_and_functions() {
    let tagged = after("{% generation %}{% endgeneration %}");
    assert_eq!(case(&tagged, "llama-cpp-python@0.3.24").faults(), [""; 0]);
    let old = case(&tagged, "llama-cpp-python@0.3.23");
    old.finds("unloadable-template", "no {% generation %}");
    assert_eq!(case(&old.fixed(false).unwrap(), "llama-cpp-python@0.3.23").faults(), [""; 0]);

    let with_break = after("{% for m in messages %}{% break %}{% endfor %}");
    case(&with_break, "llama-cpp-python@0.3.16").finds("unloadable-template", "0.3.24 or newer");

    let dated = after("{{ strftime_now('%Y') }}");
    assert_eq!(case(&dated, "llama-cpp-python@0.3.15").faults(), [""; 0]);
    case(&dated, "llama-cpp-python@0.3.14").finds("unsupported-template", "create_chat_completion raises");
}
