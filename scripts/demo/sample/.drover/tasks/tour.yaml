tasks:
  - title: Export notes as CSV
    prompt: Add a function that exports the notes as CSV.
  - title: Add tags to notes
    prompt: Let notes have tags. Plan it first.
    permissions: plan
  - title: Ignore case in searches
    prompt: Searching for "Gate" misses "gate". Fix it, with a test.
    sandbox: true
  - title: Delete a note
    prompt: Add a way to delete a note.
    reviewer: claude
  - title: Count words
    prompt: Add a function that counts the words in all notes.
    candidates: 2
