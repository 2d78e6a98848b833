// Search that ignores letter case and accents. The query is widened, rather than the text folded,
// so that tens of megabytes need no preparing.

const bare = (text) => text.normalize("NFD").replace(/\p{M}/gu, "");
export const literal = (text) => text.replace(/[$()*+.?[\\\]^{|}/]/g, "\\$&");

// The accented forms of each Latin, Greek and Cyrillic letter.
const ACCENTED = new Map();
for (const [first, last] of [
  [0xc0, 0x4ff],
  [0x1e00, 0x1fff],
]) {
  for (let code = first; code <= last; code++) {
    const letter = String.fromCharCode(code);
    const base = bare(letter).toLowerCase();
    if (/^\p{L}$/u.test(base)) ACCENTED.set(base, (ACCENTED.get(base) ?? base) + letter);
  }
}

function anyForm(character) {
  if (/\p{Mn}/u.test(character) && character <= "\u036f") return "";
  const forms = ACCENTED.get(bare(character).toLowerCase());
  return forms ? `[${forms}][\\u0300-\\u036f]*` : literal(character);
}

// A test of a list of texts: whether each word of the query is in one of them.
export function searchFor(query) {
  const words = query.normalize().split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => new RegExp([...word].map(anyForm).join(""), "i"));
  return (texts) => patterns.every((pattern) => texts.some((text) => text && pattern.test(text)));
}
