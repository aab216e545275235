import assert from 'node:assert/strict';
import { typing } from '../../src/agents/gemini/typing';

describe("Enter at Gemini CLI's menu of commands", () => {
  const everything = [
    ' clear            Clear the screen',
    ' compress         Compresses',
    ' quit             Exit the cli',
  ];
  const waits = (input, lines) => typing.wouldMisread(input, { lines: [` > ${input}`, ...lines] });

  it('waits while the menu is missing or lists every command, since its first row would clear the conversation', () => {
    assert.deepEqual(
      [waits('/init', []), waits('/init', everything), waits('/compress', everything)],
      [true, true, true],
    );
  });

  it('goes ahead once the menu has narrowed, and at once for a prompt', () => {
    assert.deepEqual([waits('/init', [' init   Analyzes the project']), waits('Run init', [])], [false, false]);
  });
});
