// Search that ignores letter case, accents, vowel marks and the style of quotes. The query becomes
// a regular expression that matches every form, so the searched text needs no normalizing.
const OPTIONAL_MARK =
  "[\\u0300-\\u036f\\u0591-\\u05bd\\u05bf\\u05c1\\u05c2\\u05c4\\u05c5\\u05c7\\u0610-\\u061a" +
  "\\u0640\\u064b-\\u065f\\u0670\\u06d6-\\u06ed\\u00ad\\u200b-\\u200f]";
const OPTIONAL_MARKS = new RegExp(OPTIONAL_MARK, "g");

// Maps what people type to the variant characters that Unicode normalization leaves unchanged.
const TYPED_FOR = {
  "'": "‘’‚‛′ʼ׳",
  '"': "“”„‟«»״",
  "-": "‐–—−־",
  d: "đð",
  h: "ħ",
  i: "ı",
  l: "ł",
  o: "ø",
  t: "ŧ",
  ae: "æ",
  oe: "œ",
  ss: "ß",
  σ: "ς",
  ا: "ٱ",
  ه: "ة",
  ي: "ىی",
  ك: "ک",
};
const AS_TYPED = new Map(
  Object.entries(TYPED_FOR).flatMap(([typed, forms]) => [...forms].map((form) => [form, typed])),
);
const VARIANTS = new RegExp(`[${[...AS_TYPED.keys()].join("")}]`, "g");

export const literal = (text) => text.replace(/[$()*+.?[\\\]^{|}/]/g, "\\$&");

function simplified(text) {
  const unmarked = text.normalize("NFKD").toLowerCase().replace(OPTIONAL_MARKS, "").normalize();
  return unmarked.replace(VARIANTS, (character) => AS_TYPED.get(character));
}

// Maps a plain letter or pair to its variants, such as "e" to "éè". Built when the page is idle, or
// else at the first search.
let otherForms;
globalThis.requestIdleCallback?.(() => (otherForms ??= listOtherForms()));

function listOtherForms() {
  const forms = new Map();
  const blocks = [
    [0xa1, 0x6ff],
    [0x1e00, 0x2033],
    [0x2212, 0x2212],
    [0xfb00, 0xfb06],
    [0xff01, 0xff5e],
  ];
  const characters = blocks.flatMap(([first, last]) =>
    Array.from({ length: last - first + 1 }, (_, at) => String.fromCharCode(first + at)),
  );
  // Simplifying them as one text is many times faster than one by one.
  const simple = simplified(characters.join("\n")).split("\n");
  characters.forEach((character, at) => {
    if (simple[at] !== character) forms.set(simple[at], (forms.get(simple[at]) ?? "") + character);
  });
  return forms;
}

function wordPattern(word) {
  otherForms ??= listOtherForms();
  const anyForm = (one) =>
    otherForms.has(one) ? `[${literal(one)}${otherForms.get(one)}]` : literal(one);
  const letter = (one) => `${anyForm(one)}${OPTIONAL_MARK}*`;
  const letters = [...word];
  let source = "";
  for (let at = 0; at < letters.length; at++) {
    const ligatures = letters[at + 1] && otherForms.get(letters[at] + letters[at + 1]);
    if (ligatures) source += `(?:${letter(letters[at])}${letter(letters[++at])}|[${ligatures}])`;
    else source += letter(letters[at]);
  }
  return source;
}

// Compiles a query. `matches(texts)` tells whether each word is in one of the texts, and caches its
// result for nested arrays, which cases share. `ranges(text)` gives each match's offsets.
export function searchFor(query) {
  const sources = simplified(query).split(/\s+/).filter(Boolean).map(wordPattern);
  const finders = sources.map((source) => {
    const pattern = new RegExp(source, "i");
    const known = new Map();
    return function holds(text) {
      if (!text) return false;
      if (typeof text === "string") return pattern.test(text);
      if (!known.has(text)) known.set(text, text.some(holds));
      return known.get(text);
    };
  });
  const anyWord = new RegExp(sources.join("|") || "[]", "gi");
  return {
    matches: (texts) => finders.every((holds) => texts.some(holds)),
    ranges: (text) => [...text.matchAll(anyWord)].map((at) => [at.index, at.index + at[0].length]),
  };
}
