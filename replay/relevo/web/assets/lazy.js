// Reads the lists that `LazyLists` in page.py has split into blocks.

const blockText = (number) => document.getElementById(`block-${number}`).content.textContent;

export const plainList = (blocks) => blocks.flatMap((number) => JSON.parse(blockText(number)));

function unpackBlock(number) {
  const binary = atob(blockText(number));
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  const packed = new Response(bytes).body;
  return new Response(packed.pipeThrough(new DecompressionStream("deflate"))).json();
}

// Opens a list that, if it is long, is compressed after its first block. `at(index)` gives an item
// once `load(indexes)` or `loadAll()` has unpacked it.
export function lazyList({ start, firstBlock, length }) {
  const size = start.length;
  const blocks = [start];
  const loading = [Promise.resolve()];
  const blockOf = (index) => Math.floor(index / size);
  const loadBlock = (block) =>
    (loading[block] ??= unpackBlock(firstBlock + block - 1).then((own) => (blocks[block] = own)));
  return {
    isPacked: length > size,
    at: (index) => blocks[blockOf(index)][index % size],
    load: (indexes) => Promise.all(indexes.map(blockOf).map(loadBlock)),
    loadAll: () => Promise.all(Array.from({ length: blockOf(length - 1) + 1 }, (_, n) => loadBlock(n))),
  };
}
