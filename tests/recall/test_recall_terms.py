"""Which spellings find each other in a recall by text."""

# ruff: noqa: RUF001 (these tests are about letters that look alike)

import sys
import unicodedata

import pytest
from support import each
from support.recall_cases import store_of
from support.tables import NOW


def recall_among(contents, query, **keywords):
    with store_of(*contents) as store:
        return store.recall(query, len(contents), now=NOW, **keywords)


def finds(query, content):
    return recall_among(["zzz", content], query).ids == [1]


# The spellings of each entry have the same terms.
ALIKE = {
    "compatibility forms": [
        ("finance", "ﬁnance"),
        ("office", "oﬃce"),
        ("abc123", "ＡＢＣ１２３"),
        ("カメラ", "ｶﾒﾗ"),
        ("コーヒー", "ｺｰﾋｰ"),
        ("ガス", "ｶﾞｽ", "カ\u3099ス"),
        ("bold", "𝐛𝐨𝐥𝐝", "ⓑⓞⓛⓓ", "𝓫𝓸𝓵𝓭"),
        ("co2", "CO₂"),
        ("5kg", "５㎏"),
        ("25m2", "25㎡", "25m²"),
        ("10キロ", "10㌔"),
        ("令和", "㋿"),
        ("xii", "Ⅻ"),
        ("ijs", "ĳs"),
        ("6 1/2", "6½"),
        ("1 apple", "①apple"),
        ("acme tm", "Acme™"),
        ("一人", "⼀⼈"),
        ("سلام", "ﺳﻼﻡ"),
        ("서울", unicodedata.normalize("NFD", "서울")),
        ("3.12", "３．１２"),
    ],
    "case": [
        ("STRASSE", "Straße", "STRAẞE"),
        ("ΟΔΟΣ", "οδός", "οδοσ"),
        ("İstanbul", "istanbul", "ISTANBUL"),
        ("МОСКВА", "москва"),
        ("ԵՐԵՎԱՆ", "երեվան"),
        ("ǅamija", "džamija", "DZAMIJA"),
        ("QX7741", "qx7741"),
        ("x" * 100_000, "X" * 100_000),
    ],
    "invisible marks and spaces": [
        ("coffee", "cof\u00adfee", "cof\u2060fee", "\ufeffcoffee", "cof\u200dfee"),
        ("ann", "ann\u200e", "\u202bann\u202c", "\u2068ann\u2069"),
        (
            "new york",
            *(f"new{space}york" for space in "\u202f\xa0\u2009\u3000\u200b\u2028\x85\0\t"),
        ),
        ("میخواهم", "می\u200cخواهم"),
        ("葛城", "葛\U000e0100城"),
        ("1", "1\ufe0f\u20e3"),
    ],
    "accents": [
        ("cafe", "café", "cafe\u0301"),
        ("lodz", "Łódź"),
        ("soren", "Søren"),
        ("kirmizi", "kırmızı"),
        ("da nang", "Đà Nẵng"),
        ("phuong", "Phương"),
        ("oeuvre", "œuvre"),
        ("aero", "Ærø"),
        ("hamrun", "Ħamrun"),
        ("thor", "Þór"),
        ("tsar", "t\ufe20s\ufe21ar"),
        ("احمد", "أحمد", "أَحْمَد", "احـــمد"),
        ("اسلام", "إسلام"),
        ("مدرسه", "مدرسة"),
        ("كتاب", "کتاب", "كتاب\u06da"),
        ("שלום", "שָׁלוֹם"),
        ("елка", "ёлка"),
        ("замок", "за\u0301мок"),
        ("αθηνα", "Ἀθῆνα"),
    ],
    "apostrophes": [
        ("ann s", "Ann's", "Ann’s", "Ann‘s", "Annʼs", "Ann´s", "Ann`s", "Ann＇s"),
        ("o'zbek", "oʻzbek"),
        ("qur'an", "Qurʾān"),
        ("'n", "ŉ"),
        ("ali", "ʿAlī"),
    ],
    "endings": [
        ("add", "adding", "added", "adds"),
        ("city", "cities"),
        ("move", "moved", "moving"),
        ("sky", "skies"),
        ("файл", "файлы", "файлов", "ФАЙЛАМИ"),
        ("новый", "новая", "новыи\u0306"),
        ("русский", "русская"),
    ],
}


@each("kind", ALIKE)
def test_spellings_with_the_same_terms_score_alike(kind):
    for spellings in kind:
        for query in spellings:
            found = recall_among([*spellings, "zzz"], query)
            assert found.ids == list(range(len(spellings))), ascii(query)
            assert len(set(found.scores.tolist())) == 1, ascii(query)


# Each content, with the queries that find it.
WITHIN = {
    "punctuation": {
        "l'école": ["école", "ecole"],
        "dell’acqua": ["acqua"],
        "_important_ **bold** ~~gone~~ `code`": ["important", "bold", "gone", "code"],
        "well-known e‑mail—today": ["known", "mail", "today"],
        "«Москва», „Berlin“ ¿dónde?": ["москва", "berlin", "donde"],
        "tea🙂cake ℹ️note": ["tea", "cake", "note"],
        "₹500 €20 $3": ["500", "20", "3"],
        "भारत। दिल्ली": ["भारत", "दिल्ली"],
        "مرحبا،عالم؟": ["عالم"],
        "בית־ספר": ["ספר"],
        "བོད་ཡིག": ["ཡིག"],
        "ann.lee+news@example.org": ["lee", "ann.lee", "example", "example.org"],
    },
    "source code": {
        "src/billing.py": ["billing", "billing.py", "src", "py"],
        "C:\\Users\\ann\\report.v2.pdf": ["ann", "report", "v2", "pdf"],
        "pkg/__init__.py .gitignore": ["init", "__init__", "gitignore"],
        "max_retry_count": ["retry count", "retries", "MAX_RETRY_COUNT", "maxRetryCount"],
        "self._cache[key] std::vec::Vec<u8>": ["cache", "key", "vec", "u8"],
        "https://example.org/a/b?user_id=77#top": ["example", "user_id", "77", "top"],
        "--dry-run": ["dry run"],
    },
    "camel case": {
        "fetchInvoiceTotal": ["invoice total", "fetch", "fetchinvoicetotal", "invoice_total"],
        "GitHub": ["github", "GITHUB", "hub"],
        "github": ["GitHub"],
        "XMLHttpRequest": ["xml", "http", "request"],
        "convertURLToPath getHTMLById": ["url", "html", "path", "id"],
        "base64ToBytes utf8Decode": ["base64", "bytes", "utf8", "decode"],
        "parseIPv6Address listURLsAgain": ["ipv6", "address", "url"],
        "userID iPhone": ["user", "id", "iphone"],
        "получитьСчёт größeÄndern": ["счет", "andern"],
    },
    "scripts without spaces": {
        "서울에 살아요": ["서울"],
        "책을 읽다": ["책"],
        "コーヒーメーカー": ["コーヒー", "メーカー"],
        "我的猫": ["猫"],
        "我住在北京。": ["北京"],
        "うちのねこがすき": ["ねこ"],
        "新しいiPhone15を3台": ["iphone15", "3", "台"],
        "𠮷野家": ["𠮷"],
        "Python으로": ["python"],
        "ฉันชอบกินข้าว": ["ข้าว", "ชอบ"],
        "ຂ້ອຍຮັກເຈົ້າ": ["ຮັກ"],
        "ខ្ញុំស្រលាញ់កម្ពុជា": ["កម្ពុជា"],
        "မြန်မာစာ": ["မြန်မာ"],
        "ꦲꦏ꧀ꦱꦫꦗꦮ": ["ꦗꦮ"],
        "ᨲᩫ᩠ᩅᨾᩮᩬᩥᨦ": ["ᨾᩮᩬᩥᨦ"],
    },
}


@each("kind", WITHIN)
def test_a_part_of_a_text_finds_it(kind):
    missed = [(query, text) for text in kind for query in kind[text] if not finds(query, text)]
    assert missed == []


@pytest.mark.parametrize(
    ("query", "content"),
    [
        ("universe", "university"),
        ("organ", "organization"),
        ("qx", "qx7741"),
        ("7741", "qx7741"),
        ("61", "6½"),
        ("tea", "teapot"),
        ("こね", "ねこ"),
        ("カス", "ガス"),
        ("ビル", "ビール"),
        ("사울", "서욱"),
        ("йод", "иод"),
        ("कल", "काल"),
        ("ปา", "ป่า"),
        ("京都", "きょうと"),
    ],
)
def test_another_word_is_not_found(query, content):
    assert finds(content, content)
    assert not finds(query, content)


@pytest.mark.parametrize(
    ("query", "behind", "ahead"),
    [
        ("3.12", "12.3", "3.12"),
        ("10.0.0.1", "10.1.0.0", "10.0.0.1"),
        ("retry_count", "count_retry", "retry_count"),
        ("userName", "nameUser", "userName"),
        ("東京", "京都", "東京"),
        ("東京", "京東", "東京"),
        ("서울", "울서", "서울"),
    ],
)
def test_the_whole_is_ahead_of_its_parts(query, behind, ahead):
    assert recall_among([behind, ahead, "zzz"], query).ids == [1, 0]


def test_every_space_and_punctuation_mark_splits():
    characters = map(chr, range(sys.maxunicode + 1))
    marks = [mark for mark in characters if unicodedata.category(mark)[0] in "ZP"]
    contents = [f"left{mark}right" for mark in marks]
    for query in ("left", "right"):
        assert len(recall_among(contents, query)) == len(marks) > 800


@pytest.mark.parametrize(
    "word", ["my", "What", "don't", "DON’T", "ｔｈｅ", "(it's)", "cannot", "I"]
)
def test_a_function_word_counts_only_by_itself(word):
    contents = [word, "tea", "t shirt s don"]
    assert recall_among(contents, f"{word} tea").ids == [1]
    assert recall_among(contents, word).ids[0] == 0
    assert recall_among(contents, f"{word} unheard").ids == []
    assert recall_among(contents, word, vector=[1]).ids == []


@pytest.mark.parametrize("word", ["will", "can", "May", "US", "mine", "is_valid", "isValid", "don"])
def test_a_word_that_only_looks_like_a_function_word_counts(word):
    assert sorted(recall_among([word, "tea", "zzz"], f"{word} tea").ids) == [0, 1]
