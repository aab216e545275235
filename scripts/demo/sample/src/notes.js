export function add(notes, text) {
  return [...notes, { id: notes.length + 1, text }];
}

export function search(notes, word) {
  return notes.filter(({ text }) => text.includes(word));
}
