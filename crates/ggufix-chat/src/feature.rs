//! The syntax and the behaviours in which engines differ, each with the template that measures it.

macro_rules! features {
    ($($name:ident: $description:literal, $probe:literal => $prompt:literal;)*) => {
        /// Something that an engine has or lacks.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Feature {
            $(#[doc = concat!("The engine has ", $description, ".")] $name,)*
        }

        impl Feature {
            /// Every feature.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// Its name in the description of an engine.
            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            /// A template, and the prompt that it gives for one question if the engine has the feature.
            pub fn probe(self) -> (&'static str, &'static str) {
                match self { $(Self::$name => ($probe, $prompt),)* }
            }

            fn description(self) -> &'static str {
                match self { $(Self::$name => $description,)* }
            }
        }
    };
}

impl Feature {
    /// The message for a template that needs the feature.
    pub(crate) fn lacking(self) -> String {
        format!("the engine does not support {}", self.description())
    }
}

features! {
    // Tags
    RawBlock: "`{% raw %}`", "{% raw %}{{ a }}{% endraw %}" => "{{ a }}";
    WithBlock: "`{% with %}`", "{% with a = 1 %}{{ a }}{% endwith %}" => "1";
    NamedBlock: "`{% block %}`", "{% block a %}1{% endblock %}" => "1";
    AutoescapeBlock: "`{% autoescape %}`", "{% autoescape false %}1{% endautoescape %}" => "1";
    CallBlock: "`{% call %}`", "{% macro m() %}{{ caller() }}{% endmacro %}{% call m() %}1{% endcall %}" => "1";
    DoTag: "`{% do %}`", "{% do 2 %}1" => "1";
    PrintTag: "`{% print %}`", "{% print 1 %}" => "1";
    RecursiveLoop: "recursive loops", "{% for a in [1] recursive %}{{ a }}{% endfor %}" => "1";
    PlusInTag: "a plus sign at the edge of a tag, as in `{%+`", "{%+ if true +%}1{% endif %}" => "1";
    ColonInTag: "a colon at the end of a tag", "{% if true: %}1{% endif %}" => "1";
    FilterChainInTag: "several filters in `{% filter %}`", "{% filter trim | upper %} a{% endfilter %}" => "A";
    FilterInSetBlock: "a filter in a `{% set %}` block", "{% set a | upper %}a{% endset %}{{ a }}" => "A";
    FirstCharacter: "one character before the first tag", "a{% if true %}b{% endif %}" => "ab";

    // Literals
    HexEscape: "the escape `\\x` in a string", r"{{ '\x41' }}" => "A";
    UnicodeEscape: "the escape `\\u` in a string", r"{{ '\u0041\U00000042' }}" => "AB";
    OtherEscape: "this escape in a string", r"{{ '\101\d' }}" => r"A\d";
    NumberForms: "numbers such as `1_000`, `1e3` and `0x10`", "{{ 1_0 }} {{ 1e1 }} {{ 0x10 }}" => "10 10.0 16";
    UnicodeNames: "names with letters beyond ASCII", "{% set é = 1 %}{{ é }}" => "1";
    ShortTuple: "a tuple that is empty or ends with a comma", "{{ (1,) | length }}{{ () | length }}" => "10";
    BareTuple: "a tuple without brackets here", "{% for a in 1, 2 %}{{ a }}{% endfor %}" => "12";
    OptionalCommas: "lists without commas", "{{ [1 2] | length }}" => "2";

    // Expressions
    Sign: "a sign here, only before a number that follows no word", "{% set a = 1 %}{{ 2 + -a }}" => "1";
    FloorDivision: "the operator `//`", "{{ 7 // 2 }}" => "3";
    Power: "the operator `**`", "{{ 2 ** 3 }}" => "8";
    TightConcatenation: "a `~` that binds more tightly than `+`", "{{ '1' + 2 ~ 3 }}{{ 4 ~ 5 }}" => "12345";
    ChainedComparison: "chains such as `a < b < c`", "{{ 3 > 2 > 1 }}" => "True";
    BareTestArgument: "a test's argument without brackets", "{{ 4 is divisibleby 2 }}" => "True";
    FilterAfterTest: "a filter directly after a test", "{{ 1 is odd | string }}" => "True";
    NumberAfterDot: "an index after a dot, as in `list.0`", "{% set a = [1] %}{{ a.0 }}" => "1";
    SpreadList: "`*list` among arguments", "{{ range(*[1, 3]) | length }}" => "2";
    SpreadDict: "`**dict` among arguments", "{{ namespace(**{'a': 1}).a }}" => "1";
    NestedUnpacking: "unpacking within unpacking", "{% for a, (b, c) in [(1, (2, 3))] %}{{ c }}{% endfor %}" => "3";
    LateErrors: "errors that show only when a line runs", "{% if false %}{{ a | f(1).b }}{% endif %}1" => "1";

    // Scopes and macros
    ScopePerIteration: "a new scope for each round of a loop",
        "{% for a in [1, 2] %}{{ b is defined }}{% set b = 1 %}{% endfor %}" => "FalseFalse";
    TextBeforeBreak: "the text that a block wrote before `{% break %}`",
        "{% for a in [1] %}{% if true %}1{% break %}{% endif %}{% endfor %}" => "1";
    MacroSeesCaller: "macros that see their caller's variables",
        "{% macro m() %}{{ a }}{% endmacro %}{% for a in [1] %}{{ m() }}{% endfor %}" => "1";
    PythonArguments: "calls that leave out an argument of a macro",
        "{% macro m(a, b=2, c=3) %}{{ b }}{{ c }}{% endmacro %}{{ m(c=4) }}" => "24";
    AssignToDict: "assignment to a key of a dict", "{% set a = {} %}{% set a.b = 1 %}{{ a.b }}" => "1";
    NamespaceFromDict: "a dict as the argument of `namespace()`", "{{ namespace({'a': 1}).a }}" => "1";
    LoopOverPairs: "loops that unpack a dict as pairs", "{% for a, b in {'a': 1} %}{{ b }}{% endfor %}" => "1";

    // Values
    PythonText: "Python's text for none, lists and dicts", "{{ none }}{{ [1] }}" => "None[1]";
    UnicodeStrings: "strings of characters rather than bytes", "{{ 'é' | length }}{{ 'é' | upper }}" => "1É";
    NegativeStringIndex: "negative indexes into a string", "{{ 'ab'[-1] }}" => "b";
    NoneInSlice: "none as a bound of a slice", "{{ 'ab'[none:1] }}" => "a";
    BoundsOfBackwardSlice: "bounds in a backward slice", "{{ 'abcd'[2:0:-1] }}" => "cb";
    NestedEquality: "equality of nested lists", "{{ [[1]] == [[1]] }}" => "True";
    FloorModulo: "Python's remainder of a negative number", "{{ (0 - 1) % 3 }}" => "2";
    FloatDivisionByZero: "division by zero", "{{ (1 / 0) > 1 }}" => "True";

    // Filters, methods and tests
    DefaultKeepsNone: "a `default` that keeps none", "{{ none | default(1) is none }}" => "True";
    SplitAtAnySpace: "a `split()` that splits at any space", r"{{ 'a\n b  c'.split() | length }}" => "3";
    JoinOfAnything: "`join` of other items than strings and numbers", "{{ [true] | join }}" => "True";
    PercentFormatFilter: "`%s` in the filter `format`", "{{ '%s' | format(1) }}" => "1";
    FormatFields: "other fields than `{}` in `format()`", "{{ '{0}'.format(1) }}" => "1";
    PythonOrder: "Jinja's order of strings and lists", "{{ ['B', 'a'] | sort | first }}" => "a";
    DictsortGivesPairs: "a `dictsort` that gives a list", "{{ {'a': 1} | dictsort is mapping }}" => "False";
    DottedAttribute: "dots in `attribute=`", "{{ [{'a': {'b': 1}}] | map(attribute='a.b') | first }}" => "1";
    SortWithoutAttribute: "sorting by an attribute that an item lacks",
        "{{ [{'a': 1}, {}] | sort(attribute='a') | length }}" => "2";
    SelectByTest: "this form of `select` or `selectattr`",
        "{{ [1] | select('odd') | first }}{{ [{'a': 1}] | selectattr('a', 'defined') | list | length }}" => "11";
    TestsEqualLikePython: "an `eq` that agrees with `==`", "{{ none is eq(none) }}" => "True";
    BooleanIsNumber: "booleans that count as numbers", "{{ true is number }}" => "True";
    DictIsIterable: "dicts that count as iterable", "{{ {} is iterable }}" => "True";

    // What the program around the engine does with a request
    AdaptsMessages: "messages that are adapted to the template",
        "{{ messages[0].content is string }}{% for a in messages[0].content %}{% endfor %}" => "False";
    AdaptsToLostText: "content in parts for a template that loses a string",
        "{% set a = messages[0].content[0] %}{{ messages[0].content is string }}" => "False";
    AdaptsWithNullTool: "a null tool while it finds out what content a template takes",
        "{% set a = messages[0].content[0] %}{% if tools and tools[0] is none %}{{ raise_exception('') }}{% endif %}\
         {{ messages[0].content is string }}{% if messages[0].content is string %}{{ messages[0].content }}{% endif %}"
        => "False";
    AnyToolCallText: "tool calls that look like JSON and are not",
        "{% for m in messages %}{{ m.content if not loop.first }}{% for call in m.tool_calls %}\
         {\"name\": \"{{ call.function.name }}\", }{% endfor %}{% endfor %}1" => "1";
    AdaptsToNewerFamilies: "the layouts that TranslateGemma and K2 Horizon need",
        "{# [source_lang_code] [target_lang_code] #}{{ messages[0].content[0].source_lang_code is defined }}" => "True";
}
