use ggufix::{Rule, Severity};
use ggufix_testkit::*;

use crate::tokenizer::{ADD_BOS, CHATML, TEMPLATE, against_source, chatty};

fn with(template: impl AsRef<str>) -> Gguf {
    chatty().key(TEMPLATE, template.as_ref())
}

fn prompt(model: &Gguf) -> String {
    let sample = Case::of(model).open().chat_sample();
    assert_eq!(sample.problem, None);
    sample.pieces.into_iter().map(|piece| piece.text).collect()
}

#[track_caller]
fn is_not_checked(template: &str, why: &str) {
    assert_eq!(Case::of(&with(template)).finds("unchecked-template", why).severity, Severity::Note);
}

#[test]
fn a_syntax_error_is_reported_with_its_line() {
    for (template, text) in [
        ("a\n{% for m in messages %}\nb", "{% for %} has no {% endfor %}"),
        ("{% if a %}\n{% endfor %}", "{% if %} of line 1"),
        ("a\n{% endif %}", "closes nothing"),
        ("a\n{{ 'b }}", "string is never closed"),
        ("a\n{{ (b }}", "( is never closed"),
        ("a\n{% if b ", "never closed with %}"),
        ("a\r\n{{ b == }}", "unexpected"),
        ("a\n{% elseif b %}", "unknown statement"),
        ("a\n{{ .Prompt }}", "unexpected"),
    ] {
        let case = Case::of(&with(template));
        assert!(case.finds("broken-template", text).message.ends_with("on line 2"), "{template}");
    }
    let broken = with(CHATML.replace("{% endfor %}", ""));
    Case::of(&broken).pinned().declines("broken-template", "--source");
    against_source(&broken).repairs("broken-template", "line 1", &chatty());
}

#[test]
fn what_the_engine_lacks_is_no_fault() {
    for template in [
        "{% set seen = [] %}{{ seen.append(1) }}",
        "{% do messages.pop() %}",
        "{% raw %}{% if {% endraw %}",
        "{% for a in 1, 2 %}{% endfor %}",
        "{{ +1 }}",
        "{% set größe = 1 %}",
        "{{ messages|unheard_of }}",
    ] {
        is_not_checked(template, "not checked");
    }
    Case::of(&with("{{ raise_exception('only audio') }}")).pinned().finds("unchecked-template", "only audio");
    let picky = format!("{{% if messages[0].role == 'system' %}}{{{{ raise_exception('no') }}}}{{% endif %}}{CHATML}");
    assert!(Case::of(&with(picky)).check().findings.iter().all(|finding| !finding.rule.contains("template")));
}

#[test]
fn a_template_cannot_take_all_time_or_memory() {
    let often = |body: &str| {
        let loops = "{% for i in range(3000) %}{% for j in range(3000) %}";
        format!("{{% set ns = namespace(a='ab', b=[]) %}}{loops}{body}{{% endfor %}}{{% endfor %}}")
    };
    let long = "x".repeat(200_000);
    for template in [
        often(""),
        often("{% set ns.a = ns.a + ns.a %}"),
        often("{% set ns.a = ns.a|replace('', ns.a) %}"),
        often("{% set ns.a %}{{ ns.a }}{{ ns.a }}{% endset %}"),
        often("{% set ns.b = [ns.b] %}"),
        often("{% set ns.b = ns.b + ns.b %}"),
        often("{% set ns.b = ns.b[0:] %}"),
        often("{% set a = range(99999)[99998:] %}"),
        often("{% set ns.b = ns %}{{ ns }}"),
        often(&format!("{{% set a = '{long}' 'x' ~ j %}}")),
        often(&long),
        format!("{{% set a %}}{}{{% endset %}}", often(&long)),
        "{{ 'a' * 99999999999 }}".into(),
        "{{ [1] * 99999999999 }}".into(),
        "{{ 'a\nb'|indent(99999999999) }}".into(),
        "{{ range(3000)|join('a' * 200000) }}".into(),
    ] {
        is_not_checked(&template, "time or memory");
    }
    assert_eq!(prompt(&with("{{ 'ab'.count('') }}")), "3");
}

#[test]
fn a_template_cannot_overflow_the_stack() {
    let nested =
        |open: &str, inner: &str, close: &str, depth| [&open.repeat(depth), inner, &close.repeat(depth)].concat();
    for depth in [140, 490, 990, 30_000] {
        for template in [
            format!("{{{{ {} }}}}", nested("(", "1", ")", depth)),
            format!("{{{{ {} }}}}", nested("not ", "a", "", depth)),
            format!("{{{{ {} }}}}", nested("", "a", ".b", depth)),
            format!("{{{{ {} }}}}", nested("", "a", "~a", depth)),
            format!("{{{{ {} }}}}", nested("", "a", "|e", depth)),
            nested("{% if 1 %}", "a", "{% endif %}", depth),
            format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(depth)),
        ] {
            assert!(Case::of(&with(template)).check().is_sound());
        }
    }
    is_not_checked("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "not checked");
    is_not_checked(&"a ".repeat(1 << 20), "longer than");
}

#[test]
fn values_are_written_as_python_writes_them() {
    for (expression, expected) in [
        ("none ~ '' if false else [true, none, 'a']", "[True, None, 'a']"),
        ("{'b': '<é>', 'a': [1]}|tojson", r#"{"b": "<é>", "a": [1]}"#),
        ("{'a': [1]}|tojson(indent=1)", "{\n \"a\": [\n  1\n ]\n}"),
        ("' a,b '.strip().split(',')[-1] * 2 ~ 2 * 3", "bb6"),
        ("messages[1:]|map(attribute='role')|join(' ')", "user assistant user"),
        ("strftime_now('%d %b %Y') ~ eos_token", "26 Jul 2024<|im_end|>"),
    ] {
        assert_eq!(prompt(&with(format!("{{{{ {expression} }}}}"))), expected);
    }
}

#[test]
fn templates_are_compared_by_what_they_write() {
    assert!(against_source(&with(CHATML.replace("m.role", "m['role']"))).check().is_sound());
    against_source(&with(CHATML.replace("assistant\n", "bot\n"))).pinned().repairs(
        "different-template",
        "bot",
        &chatty(),
    );
    let for_tools = with(format!("{{% if tools %}}{{{{ tools|tojson }}}}{{% endif %}}{CHATML}"));
    against_source(&for_tools).repairs("different-template", "with a tool call", &chatty());
}

#[test]
fn a_missing_template_is_a_fault_only_where_the_source_has_one() {
    let bare = chatty().without(TEMPLATE);
    assert!(Case::of(&bare).check().is_sound());
    against_source(&bare).pinned().repairs("missing-template", "ChatML", &chatty());
    let named = Case::of(&bare.key("general.name", "Tiny-Instruct"));
    assert_eq!(named.finds("missing-template", "its name").severity, Severity::Note);
}

#[test]
fn markers_must_be_in_the_vocabulary() {
    let foreign = with(CHATML.replace("<|im_start|>", "<|start_header_id|>"));
    Case::of(&foreign).pinned().declines("unknown-marker", "<|start_header_id|>");
    against_source(&foreign).repairs("different-template", "start_header", &chatty());
    let as_text = Case::of(&with(CHATML.replace("<|im_start|>", "<|user|>")));
    assert_eq!(as_text.finds("unknown-marker", "plain text").severity, Severity::Note);
}

#[test]
fn training_tags_become_comments_on_request() {
    let tagged = "{% for m in messages %}\n  {%- generation %}\n{{ m.content }} {% endgeneration -%} {% endfor %}";
    let mut case = Case::of(&with(tagged));
    assert_eq!(case.pinned().finds("training-tags", "generation").severity, Severity::Note);
    case.options.only = vec![Rule::named("training-tags").unwrap()];
    let fixed = case.fixed(false).unwrap();
    assert_same(
        &fixed,
        &with("{% for m in messages %}\n  {#- generation #}\n{{ m.content }} {# endgeneration -#} {% endfor %}"),
    );
    assert!(prompt(&fixed).ends_with("France? It is Paris. And of Spain? "));
}

#[test]
fn the_sample_has_one_bos_token_however_many_add_it() {
    for template in [CHATML.into(), format!("{{{{ bos_token }}}}{CHATML}")] {
        let sample = Case::of(&with(template).key(ADD_BOS, true)).open().chat_sample();
        let tokens = sample.pieces.iter().map(|piece| (piece.token, piece.stops));
        assert!(tokens.take(4).eq([(Some(262), true), (Some(263), false), (None, false), (Some(264), true)]));
    }
}
