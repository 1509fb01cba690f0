use ggufix::{Finding, RepairKind, Rule, Runtime, Severity, Verdict};
use ggufix_testkit::*;
use serde_json::json;

use crate::tokenizer::{ADD_BOS, CHATML, TEMPLATE, against_source, chatty};

const TOOL_TEMPLATE: &str = "tokenizer.chat_template.tool_use";
const ERROR_PAGES: [&str; 2] = ["Entry not found", "<!DOCTYPE html>\n<html><body><h1>404</h1></body></html>"];

fn with(template: impl AsRef<str>) -> Gguf {
    chatty().key(TEMPLATE, template.as_ref())
}

/// ChatML after `piece`.
fn after(piece: &str) -> String {
    format!("{piece}{CHATML}")
}

fn with_jinja_source(model: &Gguf, template: &str) -> Case {
    Case::of(model).source(&[("chat_template.jinja", template)])
}

fn prompt(model: &Gguf) -> String {
    let sample = Case::of(model).open().chat_sample();
    assert_eq!(sample.problem, None);
    sample.pieces.into_iter().map(|piece| piece.text).collect()
}

fn verdicts(case: &Case) -> Vec<Verdict> {
    case.check().verdicts.into_iter().map(|(_, verdict)| verdict).collect()
}

fn template_findings(case: &Case) -> Vec<Finding> {
    let mut findings = case.check().findings;
    findings.retain(|finding| finding.rule.contains("template") || finding.rule.contains("prompt"));
    findings
}

#[test]
fn a_syntax_error_is_reported_with_its_line() {
    for (template, text) in [
        ("a\n{% for m in messages %}\nb", "{% for %} has no {% endfor %}"),
        ("{% if a %}\n{% endfor %}", "{% if %} of line 1"),
        ("a\n{% endif %}", "closes nothing"),
        ("a\n{{ 'b }}", "no closing quote"),
        ("a\n{{ (b }}", "expected `)`"),
        ("a\n{% if b ", "no closing %}"),
        ("a\r\n{{ b == }}", "expected a value"),
        ("a\n{% elseif b %}", "not a known tag"),
        ("a\n{{ .Prompt }}", "expected a value"),
        ("a\n{{ messages | lenght }}", "no filter `lenght`"),
        ("a\n{{ raise_exception('only audio') }}", "only audio"),
    ] {
        let finding = Case::of(&with(template)).finds("broken-template", text);
        assert!(finding.message.ends_with("on line 2, which stops every chat"), "{template}");
    }
    let broken = with(CHATML.replace("{% endfor %}", ""));
    Case::of(&broken).pinned().declines("broken-template", "--source");
    against_source(&broken).repairs("broken-template", "line 1", &chatty());
}

#[test]
fn what_only_llama_cpp_accepts_is_no_fault() {
    for piece in ["{% set seen = ['x' 1] %}", "{% set seen = [] %}{% set _ = seen.append(1) %}"] {
        let case = Case::of(&with(after(piece))).runtimes(&[Runtime::LLAMA_CPP, build_9222(), Runtime::OLLAMA]);
        assert_eq!(verdicts(&case), [Verdict::Runs; 3]);
    }
}

#[test]
fn what_the_engine_lacks_is_rewritten_where_that_can_be_proven() {
    let model = with(after("{% if messages[0].role in ('tool',) %}a{% endif %}"));
    let rewritten = with(after("{% if messages[0].role in (['tool']) %}a{% endif %}"));
    Case::of(&model).pinned().repairs("unsupported-template", "stops every chat", &rewritten);
    // The file's own template comes before the source's.
    against_source(&model).repairs("unsupported-template", "tuple", &rewritten);

    let model = with(after("{% set groups = messages[0].content.center(9) %}"));
    Case::of(&model).declines("unsupported-template", "no method center()");
    against_source(&model).guesses("unsupported-template", "no method center()", &chatty());
}

#[test]
fn a_finding_says_how_far_the_fault_reaches() {
    let severity = |piece: &str, text| Case::of(&with(after(piece))).finds("unsupported-template", text).severity;
    assert_eq!(
        severity("{% if tools %}{{ tools | groupby('type') }}{% endif %}", "stops tool calls"),
        Severity::Warning
    );
    assert_eq!(severity("{% if messages[2] %}{{ 'a'.zfill(2) }}{% endif %}", "several turns"), Severity::Warning);
    assert_eq!(severity("{% if documents %}{{ documents | batch(2) }}{% endif %}", "do not reach"), Severity::Note);
}

#[test]
fn each_build_is_judged_by_its_own_engine() {
    let all = [Runtime::LLAMA_CPP, build_9222(), Runtime::OLLAMA];
    let judged = |piece: &str| verdicts(&Case::of(&with(after(piece))).runtimes(&all));
    assert_eq!(judged("{% set a = [1] | unique %}"), [Verdict::Runs, Verdict::Fails, Verdict::Unknown]);
    assert_eq!(judged("{% raw %}{% endraw %}"), [Verdict::Fails; 3]);
    // Build 9222 renders a conversation with a system message as it starts.
    let no_system =
        "{% if messages[0].content and messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}";
    assert_eq!(judged(no_system)[..2], [Verdict::Runs, Verdict::Fails]);
}

#[test]
fn the_template_for_tools_is_judged_in_place_of_the_default() {
    let no_tools = after("{% if tools %}{{ tools | groupby('type') }}{% endif %}");
    let model = with(&no_tools).key(TOOL_TEMPLATE, CHATML);
    assert!(Case::of(&model).check().is_sound());
    Case::of(&chatty().key(TOOL_TEMPLATE, &*no_tools)).finds("unsupported-template", "the template for tools");
    Case::of(&chatty().key(TOOL_TEMPLATE, "{% if")).finds("broken-template", "so it is ignored");
}

#[test]
fn a_template_past_the_limits_makes_the_verdict_unknown() {
    let case = Case::of(&with(after("{% set a = 'a' * 99999999999 %}")));
    assert_eq!(case.pinned().finds("unchecked-template", "time or memory").severity, Severity::Note);
    assert_eq!(verdicts(&case), [Verdict::Unknown]);
    assert!(case.check().not_checked.contains(&"the chat template".into()));
}

#[test]
fn a_template_that_leaves_out_the_question_is_an_error() {
    Case::of(&with(ERROR_PAGES[0])).pinned().declines("template-without-messages", "Entry not found");
    for template in [ERROR_PAGES[1], "mistral-v7-tekken", &CHATML.replace("m.content", "m.text")] {
        assert_eq!(
            Case::of(&with(template)).finds("template-without-messages", "whole prompt").severity,
            Severity::Error
        );
        against_source(&with(template)).repairs("template-without-messages", "whole prompt", &chatty());
    }
    for template in ["chatml", "outetts-0.3", &CHATML.replace("m.content", "m.content | upper | tojson")] {
        assert_eq!(template_findings(&Case::of(&with(template))).len(), 0, "{template}");
    }
}

#[test]
fn a_model_shaped_like_mistral_small_gets_a_name_as_its_template() {
    let model = chatty().without(TEMPLATE).key("tokenizer.ggml.pre", "tekken").key("llama.block_count", 40u32);
    assert_eq!(prompt(&model), "<|endoftext|>mistral-v7-tekken");
    let findings = template_findings(&Case::of(&model));
    assert_eq!((findings[0].rule, findings[0].severity), ("template-without-messages", Severity::Note));
}

#[test]
fn an_error_page_is_never_taken_from_a_source() {
    for page in ERROR_PAGES {
        let case = with_jinja_source(&chatty(), page);
        assert!(case.check().is_sound());
        assert!(case.check().not_checked.iter().any(|what| what.contains("source's chat template")));
        with_jinja_source(&chatty().without(TEMPLATE), page).declines("missing-template", "leaves out");
        with_jinja_source(&with("{% if"), page).declines("broken-template", "leaves out");

        // A sound template in another file of the source is used instead.
        let config = json!({ "chat_template": CHATML }).to_string();
        let files = [("chat_template.jinja", page), ("tokenizer_config.json", &config)];
        Case::of(&with("{% if")).source(&files).repairs("broken-template", "line 1", &chatty());

        let mut case = Case::of(&chatty()).source(&[("original.gguf", with(page).bytes())]);
        case.options.check.replace_tokenizer = true;
        let refusal = ggufix::fix(&case.open(), &case.options).err().unwrap();
        assert!(refusal.to_string().contains("leaves out what the user says"), "{refusal}");
    }
}

#[test]
fn no_repair_installs_a_template_that_a_named_runtime_cannot_run() {
    let (bare, newer) = (chatty().without(TEMPLATE), after("{% set a = [1] | unique %}"));
    with_jinja_source(&bare, &newer).repairs("missing-template", "source has one", &with(&newer));
    let for_both = with_jinja_source(&bare, &newer).runtimes(&[Runtime::LLAMA_CPP, build_9222()]);
    for_both.declines("missing-template", "does not run in llama.cpp@9222");

    let rewritten = with(after("{% set a = 1000 %}"));
    with_jinja_source(&bare, &after("{% set a = 1_000 %}")).repairs("missing-template", "source has one", &rewritten);
}

#[test]
fn a_missing_generation_prompt_is_found() {
    let (turns, _) = CHATML.split_once("{% if add_generation_prompt").unwrap();
    let case = Case::of(&with(turns));
    let finding = case.pinned().finds("missing-generation-prompt", "<|im_start|>assistant");
    assert_eq!(finding.repair.unwrap().kind, RepairKind::Guess);
    assert_eq!(prompt(&case.fixed(true).unwrap()), prompt(&chatty()));
    against_source(&with(turns)).repairs("missing-generation-prompt", "assistant", &chatty());

    let unasked = "{% for m in messages %}{{ m.role }}: {{ 'Reply ' if m.role == 'assistant' }}{{ m.content }};\
                   {% endfor %}assistant: ";
    assert_eq!(template_findings(&Case::of(&with(unasked))).len(), 0);

    let mistral = "{% for m in messages %}{{ '[INST]' ~ m.content ~ '[/INST]' if m.role == 'user' else ' ' ~ m.content }}\
                   {% endfor %}";
    assert_eq!(template_findings(&Case::of(&with(mistral))).len(), 0);
}

#[test]
fn a_working_template_is_replaced_only_as_a_guess() {
    assert!(against_source(&with(CHATML.replace("m.role", "m['role']"))).check().is_sound());
    let changed = with(CHATML.replace("assistant\n", "bot\n"));
    against_source(&changed).pinned().guesses("different-template", "bot", &chatty());
    let for_tools = with(after("{% if tools %}{{ tools | tojson }}{% endif %}"));
    against_source(&for_tools).guesses("different-template", "with a list of tools", &chatty());
}

#[test]
fn a_file_may_have_either_of_two_templates_of_the_source() {
    let other = CHATML.replace("assistant\n", "bot\n");
    let config = json!({ "chat_template": other }).to_string();
    let named = json!({ "chat_template": { "default": CHATML, "tool_use": other } }).to_string();
    for template in [CHATML, &other, &other.replace("m.role", "m['role']")] {
        for second_file in ["tokenizer_config.json", "chat_template.json"] {
            let case = Case::of(&with(template)).source(&[("chat_template.jinja", CHATML), (second_file, &config)]);
            assert!(case.check().is_sound(), "{template}");
        }
    }
    assert!(Case::of(&with(&other)).source(&[("tokenizer_config.json", &named)]).check().is_sound());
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
fn the_sample_follows_the_fallbacks_of_llama_cpp() {
    let for_tools = "{{ messages[-1].content }}";
    assert_eq!(prompt(&with("chatml")), prompt(&chatty()));
    assert_eq!(prompt(&with("chatml").key(TOOL_TEMPLATE, for_tools)), "And of Spain?");
    assert_eq!(prompt(&chatty().without(TEMPLATE).key(TOOL_TEMPLATE, for_tools)), "And of Spain?");
    assert_eq!(prompt(&with("llama3")), "llama3");
    assert_eq!(prompt(&with(format!("{for_tools}\0{{% if"))), "And of Spain?");
}

#[test]
fn the_sample_has_one_bos_token_however_many_add_it() {
    for template in [CHATML.into(), after("{{ bos_token }}")] {
        let sample = Case::of(&with(template).key(ADD_BOS, true)).open().chat_sample();
        let tokens = sample.pieces.iter().map(|piece| (piece.token, piece.stops));
        assert!(tokens.take(4).eq([(Some(262), true), (Some(263), false), (None, false), (Some(264), true)]));
    }
}

#[test]
fn ollama_ignores_the_files_template_where_it_has_its_own() {
    let (model, config) = ("1".repeat(64), "2".repeat(64));
    let layer = |kind: &str, hash: &str| json!({ "mediaType": format!("application/vnd.ollama.image.{kind}"), "digest": format!("sha256:{hash}") });
    for (has_layer, renderer, verdict) in
        [(false, "", Verdict::Fails), (true, "", Verdict::Runs), (false, "qwen3.5", Verdict::Runs)]
    {
        let mut case = Case::of(&chatty()).runtimes(&[Runtime::OLLAMA]);
        let (blobs, tags) = (case.folder.path().join("blobs"), case.folder.path().join("manifests/host/library/tiny"));
        let layers = [layer("model", &model), layer(if has_layer { "template" } else { "license" }, &config)];
        case.path = blobs.join(format!("sha256-{model}"));
        std::fs::create_dir_all(&blobs).unwrap();
        std::fs::create_dir_all(&tags).unwrap();
        std::fs::write(&case.path, with("{% if").bytes()).unwrap();
        std::fs::write(blobs.join(format!("sha256-{config}")), json!({ "renderer": renderer }).to_string()).unwrap();
        let manifest = json!({ "config": layer("config", &config), "layers": layers });
        std::fs::write(tags.join("latest"), manifest.to_string()).unwrap();
        assert_eq!(verdicts(&case), [verdict]);
    }
}
