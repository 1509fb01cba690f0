//! What each engine makes of small templates. `cargo xtask conformance templates` compares with the real ones.
#![allow(clippy::unwrap_used, reason = "these are helpers of tests")]

use ggufix_chat::{CHATML, Cause, Conversation, Engine, Feature, Outcomes, Server, Template, Tokens};

fn build_9222() -> &'static Engine {
    Engine::of_runtime("llama.cpp@9222")[0]
}

fn outcomes(source: &str, engine: &Engine) -> Outcomes {
    Outcomes::of(source, engine, Tokens { bos: "<s>", eos: "</s>" })
}

fn failure(source: &str, engine: &Engine) -> String {
    outcomes(source, engine).fault().unwrap().failure.to_string()
}

#[test]
fn each_probe_gives_what_the_real_engine_gave() {
    let mut wrong = Vec::new();
    // The old releases of llama-cpp-python were not measured, and lack a tag that one probe needs.
    for engine in Engine::all().filter(|engine| !engine.name().starts_with("llama-cpp-python@")) {
        for &feature in Feature::ALL {
            let (source, wanted) = feature.probe();
            let server = Server::new(source, engine, Tokens::default());
            let prompt = server.and_then(|server| server.prompt(&Conversation::Plain.request()));
            if (prompt.as_deref() == Ok(wanted)) != engine.has(feature) {
                wrong.push((engine.name(), feature, prompt));
            }
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn every_feature_tells_two_engines_apart() {
    // transformers leaves out Jinja's extension for `{% do %}`, but templates use it.
    for &feature in Feature::ALL.iter().filter(|&&feature| feature != Feature::DoTag) {
        let count = Engine::all().filter(|engine| engine.has(feature)).count();
        assert!((1..Engine::all().count()).contains(&count), "{feature:?}");
    }
}

#[test]
fn chatml_is_the_same_in_every_engine() {
    for engine in Engine::all() {
        let prompt = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n";
        assert_eq!(outcomes(CHATML, engine).prompt(Conversation::Plain), Some(prompt));
    }
}

#[test]
fn a_failure_names_the_construct_and_its_line() {
    for (source, message) in [
        ("\r\n{% raw %}{% endraw %}", "line 2: the engine does not support `{% raw %}`"),
        ("{{ 'a' in ('a',) }}", "line 1: the engine does not support a tuple that is empty or ends with a comma"),
        ("\n\n{{ 'a' | uper }}", "line 3: the engine has no filter `uper`"),
        ("{{ [1] | unique }}", "line 1: the engine has no filter `unique` for a list"),
        (
            "{{ {} | tojson(sort_keys=True) }}",
            "line 1: the engine's filter `tojson` does not take true as `sort_keys=`",
        ),
        ("{{ 1 ~ 2 }}", "line 1: the engine cannot apply `~` to an integer and an integer"),
        ("{{ len([]) }}", "line 1: there is no function or macro len()"),
        ("{% if a %}\n{% endfor %}", "line 2: {% endfor %} stands where the {% if %} of line 1 must end"),
        ("\n{% for a in b %}", "line 2: {% for %} has no {% endfor %}"),
        ("{{ raise_exception('No.') }}", "line 1: the template refuses it: No."),
    ] {
        assert_eq!(failure(source, build_9222()), message);
    }
}

#[test]
fn a_fault_is_tied_to_the_conversations_that_reach_it() {
    let only_tools = outcomes("{% if tools %}{{ tools | groupby('type') }}{% endif %}", Engine::newest());
    assert_eq!(only_tools.fault().unwrap().conversation, Conversation::ToolOffer);

    let unreached = outcomes("{% if false %}\n{{ a | groupby('type') }}{% endif %}", Engine::newest());
    assert!(unreached.fault().is_none());
    assert_eq!(unreached.missing_builtin().unwrap().line, 2);

    let one_turn = "{{ messages[0].content }}{% if messages | length > 1 %}{{ raise_exception('One.') }}{% endif %}";
    assert!(outcomes(one_turn, build_9222()).fault().unwrap().is_fatal);
    let refusal = outcomes(one_turn, Engine::newest());
    assert!(refusal.fault().is_none());
    assert_eq!(refusal.failure(Conversation::MultiTurn).unwrap().cause, Cause::Refused);
}

#[test]
fn llama_cpp_moves_a_system_message_that_the_template_never_reads() {
    let source = "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('No.') }}{% endif %}\
                  [{{ m.content }}]{% endfor %}";
    let merged = "[You are a helpful assistant.\nWhat is the capital of France?][It is Paris.][And of Spain?]";
    assert_eq!(outcomes(source, Engine::newest()).prompt(Conversation::System), Some(merged));
    assert_eq!(outcomes(source, Engine::reference()).prompt(Conversation::System), None);
}

#[test]
fn a_tool_call_that_is_almost_json_stops_every_chat() {
    let with_arguments = |filter: &str| {
        let call =
            format!(r#"{{"name": "{{{{ c.function.name }}}}", "arguments": {{{{ c.function.arguments{filter} }}}} }}"#);
        format!(
            "{{% for m in messages %}}{{{{ m.content }}}}{{% for c in m.tool_calls %}}{call}{{% endfor %}}{{% endfor %}}"
        )
    };
    assert!(outcomes(&with_arguments(" | tojson"), Engine::newest()).fault().is_none());
    // llama.cpp prints nothing for a dict.
    let broken = outcomes(&with_arguments(""), Engine::newest());
    assert!(broken.fault().is_some_and(|fault| fault.is_fatal && fault.failure.message.contains("JSON")));
}

#[test]
fn a_runtime_between_two_measured_builds_gets_both() {
    let names: Vec<_> = Engine::of_runtime("ollama").iter().map(|engine| engine.name()).collect();
    assert_eq!(names, ["llama.cpp", "llama.cpp@9222"]);
    assert!(Engine::of_runtime("comfyui").is_empty());
}

#[test]
fn rewrites_give_the_prompt_of_the_original() {
    for (piece, text) in [
        ("{% raw %}{{ it's }}{% endraw %}", "{{ it's }}"),
        ("{% with a = 1, b = 2 %}{{ a + b }}{% endwith %}", "3"),
        ("{% set a = 1 %}{% with a = a + 1 %}{{ a }}{% endwith %}{{ a }}", "21"),
        ("\n  {%+ if true %}a{% endif %}", "\n  a"),
        ("{{ 'a' in ('a',) }}{{ 'a' in ('b', 'c',) }}", "TrueFalse"),
        ("{{ '\\u200b\\x41' }}{{ 1_000 }}", "\u{200b}A1000"),
        ("{{ 'abc'.find('c') }}{{ 'abc'.find('d') }}", "2-1"),
        ("{{ '-'.join(['a', 'b']) }}", "a-b"),
        ("{{ 'abc'.startswith(('x', 'a')) }}{{ 'abc'.endswith(('x',)) }}", "TrueFalse"),
        ("{% set n = 7 %}{{ -n // 2 }}{{ n ~ n }}", "-477"),
        ("{{ 4 is divisibleby 2 }}{{ true is not sameas true }}", "TrueFalse"),
        ("{{ 'aa'.replace('a', 'b', 1).removeprefix('b') }}{{ [3, 5] | max }}{{ [1].0 }}", "a51"),
    ] {
        let source = format!("{{{{ messages[0].content[:0] }}}}{piece}");
        assert!(outcomes(&source, build_9222()).fault().is_some(), "{piece}");
        let rewrite = ggufix_chat::rewrite(&source, &[build_9222()], Tokens::default());
        let rewritten = rewrite.map(|rewrite| rewrite.source).unwrap_or_default();
        for engine in Engine::all() {
            assert_eq!(outcomes(&rewritten, engine).prompt(Conversation::Plain), Some(text), "{piece}: {rewritten}");
        }
    }
}

#[test]
fn a_rewrite_that_would_change_a_prompt_is_not_offered() {
    // As a list, the tuple would be printed with other brackets.
    assert!(ggufix_chat::rewrite("{{ ('a',) | string }}", &[build_9222()], Tokens::default()).is_none());
    // Jinja2 cannot render this either, so there is nothing to compare with.
    assert!(ggufix_chat::rewrite("{{ 'a' | uper }}", &[build_9222()], Tokens::default()).is_none());
}

#[test]
fn training_tags_become_comments() {
    let plain = ggufix_chat::without_training_tags("{%- generation %}a{{ '{% generation %}' }}{% endgeneration -%}");
    assert_eq!(plain.unwrap(), "{#- generation #}a{{ '{% generation %}' }}{# endgeneration -#}");
    assert_eq!(ggufix_chat::without_training_tags("{# endgeneration #}"), None);
}

#[test]
fn depth_time_and_memory_are_bounded_on_a_small_stack() {
    let grow =
        |step: &str| format!("{{% set n = namespace(a='a') %}}{{% for i in range(60000) %}}{step}{{% endfor %}}");
    let sources = [
        format!("{{{{ {} }}}}", "(".repeat(10_000)),
        format!("{{{{ {} }}}}", "f(".repeat(10_000)),
        format!("{{{{ {} }}}}", "a[".repeat(10_000)),
        format!("{{{{ {}1 }}}}", "not ".repeat(10_000)),
        "{% for a in b %}".repeat(10_000),
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".into(),
        "{% macro m(a=m()) %}{% endmacro %}{{ m() }}".into(),
        "{% macro m() %}{% for a in [1] %}{{ 'a'.split(m()) }}{% endfor %}{% endmacro %}{{ m() }}".into(),
        "{{ 'ab' * 9999999999 }}".into(),
        "{{ range(9999999999) }}".into(),
        "{{ [1] | tojson(indent=9999999999) }}".into(),
        "{% set a = [] %}{{ a.append(a) | tojson }}".into(),
        grow("{% set n.a = n.a + n.a %}"),
        grow("{% set n.a = [n.a] %}") + "{{ n.a }}",
        "a".repeat(2 << 20),
    ];
    let work = move || {
        for source in sources {
            let outcomes = outcomes(&source, Engine::newest());
            assert!(outcomes.unchecked().is_some() && outcomes.fault().is_none(), "{:.80}", source);
        }
        // A long chain is not a deep one.
        let sum = format!("{{{{ 0{} }}}}", " + 1 | abs".repeat(10_000));
        assert_eq!(Template::parse(&sum, Engine::newest()).unwrap().render("{}").unwrap(), "10000");
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn no_cut_or_splice_of_a_template_panics() {
    let probes: Vec<&str> = Feature::ALL.iter().map(|feature| feature.probe().0).collect();
    for (source, other) in probes.iter().zip(probes.iter().cycle().skip(7)) {
        for (at, character) in source.char_indices() {
            let (before, after) = (&source[..at], &source[at + character.len_utf8()..]);
            let tail = other.get(at..).unwrap_or_default();
            for damaged in [before.to_owned(), format!("{before}{after}"), format!("{before}é{tail}")] {
                for engine in Engine::all() {
                    let rendered = Template::parse(&damaged, engine).and_then(|template| template.render("{}"));
                    assert!(rendered.err().is_none_or(|failure| failure.line == 1), "{damaged}");
                }
            }
        }
    }
}
