import pytest
from hypothesis import given
from hypothesis import strategies as st

from upfix.code import syntax
from upfix.code.changed import changed_functions
from upfix.code.languages import language_of
from upfix.code.syntax import functions

# Each function is marked as «name|text».
SAMPLES = {
    "macros.c": """
#define LOOP for (;;) {
static const struct row rows[] = { { ROW(1), "}" }, { ROW(2), "{" } };
struct __attribute__((packed)) { int a; } packed;
typedef struct ALIGNED(8) { int (*call)(void); } aligned;
DECLARE_LIST(item)

«first|static const char *
first(int a) /* { */
{ return a == '}' ? "}" : 0; }»
«print|PUBLIC(char *) print(const item *it) { return 0; }»
«PREFIX(scan)|static int PTRCALL
PREFIX(scan)(const char *p) { return 0; }»
«START_TEST(empty)|START_TEST(empty) { check(); }»
END_TEST

«locked|static void __printf(1, 2) locked(char *f, ...) __acquires(lock) { }»
«handler|void (*handler(int n, void (*old)(int)))(int) { return old; }»
«isdigit|int (isdigit)(int c) { return 0; }»
«MD5|struct sum *MD5(const char *data) { return 0; }»
«old_style|local int old_style(a, call)
    char *a;
    int (*call)();
{
    return 0;
}»
#if 0
int dead(void) { it's not code
#endif
""",
    "arms.c": """
«both|int both(int a) {
#ifdef WIDE
  if (a > 2) {
#else
  if (a > 1) {
#endif
    a++;
  }
  return a;
}»
«apart|int apart(int a) {
#ifdef WIDE
  if (a > 2) {
#endif
#ifndef WIDE
  if (a > 1) {
#endif
    a++;
  }
}»
«closed|int closed(int a) {
  if (a) {
#ifdef WIDE
  }
#endif
#ifndef WIDE
  }
#endif
  while (a) { a--; }
}»
«main|#ifdef WIDE
int main(long a) {
#else
int main(int a) {
#endif
  return a;
}»
#ifdef WIDE
«either|int either(void) { return 1; }»
#else
«either|int either(void) { return 2; }»
#endif
""",
    "classes.h": """
extern "C" { «plain|inline int plain(void) { return 0; }» }
namespace lib VISIBLE(default) {
class EXPORT(x) BOX : public Base<decltype(size())> {
  Q_OBJECT
 public:
  «Box|explicit Box(int a = {}) : a_{a}, b_(2), c_{3} { }»
  «~Box|virtual ~Box() noexcept(true) { }»
  «operator()|bool operator()(int a) const override { return R"(})"; }»
  «operator<|friend bool operator<(Box a, Box b) { return false; }»
  «operator bool|operator bool() const { return true; }»
  int size_{count()};
 private:
  «get|[[nodiscard]] auto get() const & -> std::pair<int, int> { return [](int) { return 1; }(2); }»
};
auto lambda = [](int a) { return a; };
«Tree<T>::add|template <typename T, typename U = std::vector<T>>
std::map<T, std::function<void(int)>> Tree<T>::add(T item) LOCKS(mutex) { return {}; }»
«Box::operator=|Box& Box::operator=(const Box&) { return *this; }»
}
""",
    "A.java": """
class A {
  interface B { void none(); }
  class Inner {
    «Inner|@Inject Inner(int n) { for (int i = 0; i < n; i++) { if (i > 1) { } } }»
  }
  «read|@SuppressWarnings({"a"})
  public <T> T
  read() throws IOException { return "}"; }»
}
""",
    "a.py": '''
TEXT = """


def quoted():
    pass


def too():
    pass
"""


class A:
    «size|@property
    @cached(
        1,
    )
    def size(self):
        return """
"""»

    «read|async def read(
        self,
    ) -> int:
        return 1»


«short|def short(): return 1»
''',
    "a.js": """
«parse|export async function parse(a) { return /[}]/.test(a); }»
«merge|const merge = (a, b) => { return `${a}}`; };»
«A.prototype.get|A.prototype.get = function () { return 1; }»;
var table = { «key|'key': function () { }», «short|short() { }» };
var «one|one = () => 1», two = 2;
list.map(function (a) { return a; });
""",
    "a.ts": """
class A {
  «find|@Get(":id")
  public find(id: string): Item { return id; }»
}
function over(a: string): void;
«over|function over(a: any): void { }»
""",
    "a.go": """
package a
func external(a int)
«Read|func (r *Reader[T]) Read(a interface{}) (int, error) { return `}`, nil }»
«main|func main() { go func() { }() }»
""",
    "A.cs": """
namespace N { class A {
  «Get|[Route("a")]
  public string Get<T>(T a) where T : new() { return @"}\\"; }»
  «Size|int Size() => 1;»
  «~A|~A() { }»
  «operator+|public static A operator +(A a, A b) { return a; }»
} }
""",
}


def unmarked(name, line_end="\n"):
    head, *rest = SAMPLES[name].replace("\n", line_end).split("«")
    expected = [tuple(part.partition("»")[0].split("|", 1)) for part in rest]
    return (head + "".join(part.split("|", 1)[1].replace("»", "") for part in rest)).encode(), expected


def changed(path, old, new):
    old, new = old.encode(), new.encode()
    return [
        (c.name, c.before and old[c.before.start : c.before.end], c.after and new[c.after.start : c.after.end])
        for c in changed_functions(old, new, language_of(path))
    ]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SAMPLES)
def test_functions_are_whole_and_exact(name, line_end):
    source, expected = unmarked(name, line_end)
    found = functions(source, language_of(name))
    assert [(f.name, source[f.start : f.end].decode()) for f in found] == expected
    assert [f.first_line for f in found] == [source[: f.start].count(b"\n") + 1 for f in found]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_range_gives_the_same_functions_as_the_whole_file(name):
    source, _ = unmarked(name)
    every = functions(source, language_of(name))
    for at in range(0, len(source), 5):
        assert functions(source, language_of(name), [(at, at + 1)]) == [f for f in every if f.start <= at < f.end]


@given(st.sampled_from(list(SAMPLES)), st.integers(0, 900), st.integers(0, 200))
def test_broken_source_gives_functions_that_lie_within_it(name, start, length):
    whole, _ = unmarked(name)
    source = whole[:start] + whole[start + length :]
    assert all(0 <= f.start < f.end <= len(source) for f in functions(source, language_of(name)))
    afters = [change.after for change in changed_functions(whole, source, language_of(name))]
    assert all(f.end <= len(source) for f in afters if f)


def test_changed_added_and_removed_functions_are_told_apart():
    old = "int a() { return 1; }\nint b() { return 2; }\nint gone(char *p) { free(p); }\n"
    new = "int a() { return 1; }\nint b() { return 3; }\nvoid fresh() { while (1) step(4, 5, 6); }\n"
    assert changed("a.c", old, new) == [
        ("b", b"int b() { return 2; }", b"int b() { return 3; }"),
        ("fresh", None, b"void fresh() { while (1) step(4, 5, 6); }"),
        ("gone", b"int gone(char *p) { free(p); }", None),
    ]


def test_a_new_decorator_changes_the_function_below_it():
    old = "def a():\n    pass\n\ndef b():\n    pass\n"
    assert changed("a.py", old, old.replace("def b", "@login\ndef b")) == [
        ("b", b"def b():\n    pass", b"@login\ndef b():\n    pass")
    ]


def test_a_change_in_a_nested_function_is_its_own():
    old = "def outer():\n    def inner():\n        return 1\n    return inner\n"
    assert [name for name, *_ in changed("a.py", old, old.replace("1", "2"))] == ["inner"]


def test_an_overload_is_paired_with_its_earlier_self_and_a_renamed_function_too():
    old = "void f(int a) { use(a, 1); }\nint old_name(int a) { return a * a * a + a * a + 1; }\n"
    new = "void f(Text t) { }\n" + old.replace("1);", "2);").replace("old_name", "new_name")
    assert [(name, before) for name, before, _ in changed("a.cc", old, new)] == [
        ("f", None),
        ("f", b"void f(int a) { use(a, 1); }"),
        ("new_name", b"int old_name(int a) { return a * a * a + a * a + 1; }"),
    ]


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("/*\nint a(void)\n{\n}\nint b(void)\n{\n  old();\n}\n*/\nint c(void)\n{\n}\n", []),
        ("int a(void)\n{\nif (x) {\n}\nif (y) {\nold();\n}\n}\n", ["a"]),
        ("namespace n {\nint a()\n{\n  old();\n}\n}\nint b()\n{\n}\n", ["a"]),
    ],
)
def test_a_brace_at_the_margin_need_not_end_a_function(source, names):
    assert [name for name, *_ in changed("a.cc", source, source.replace("old", "new_one"))] == names


def test_an_empty_group_is_no_name():
    assert functions(b"int ()(void) { return 1; }\n(](void) {}\n", language_of("a.c")) == []


@given(st.sets(st.integers(0, 39)), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_changes_are_found_wherever_they_lie_in_a_long_file(edited, line_end, ends_a_line):
    def source(guarded):
        guards = ("    if (n < 0)\n        return 0;\n" * (n in guarded) for n in range(40))
        text = "".join(f"int step{n}(int n)\n{{\n{guard}    return n;\n}}\n" for n, guard in enumerate(guards))
        return (text if ends_a_line else text.rstrip()).replace("\n", line_end)

    for sides in ((source(()), source(edited)), (source(edited), source(()))):
        assert [name for name, _, _ in changed("a.c", *sides)] == [f"step{n}" for n in sorted(edited)]


@pytest.mark.parametrize(
    ("name", "opening", "piece"),
    [
        ("a.py", "", "@kept\ndef part{n}(size):\n    return size + {n}\n\n"),
        ("a.py", "", "def part{n}():\n    return '''\n\ndef quoted{n}():\n    pass\n'''\n\n"),
        ("a.js", "", "function part{n}(size) {{\n\nreturn size + {n};\n}}\n\n"),
        ("a.go", "package a\n\n", "func part{n}(size int) int {{\n\treturn size\n}}\n\n"),
        ("a.php", "<?php\n", "function part{n}($size) {{\n    return $size;\n}}\n\n"),
    ],
)
def test_a_file_has_the_same_functions_in_stretches(monkeypatch, name, opening, piece):
    source, language = (opening + "".join(piece.format(n=n) for n in range(40))).encode(), language_of(name)
    whole = syntax.function_spans(source, language)
    assert [name for name, *_ in whole] == [f"part{n}" for n in range(40)]
    for size in range(60, 200, 7):
        monkeypatch.setattr(syntax, "_STRETCH_BYTES", size)
        assert syntax.function_spans(source, language) == whole
