import assert from 'node:assert/strict';
import fc from 'fast-check';
import { Emulator } from '../../src/terminal/emulator';

const times = { atMs: 0, outputAtMs: 0 };
const size = { cols: 10, rows: 4 };

function after(...pieces) {
  const emulator = new Emulator(size);
  for (const piece of pieces) {
    if (typeof piece === 'string') emulator.write(piece);
    else emulator.resize(size.cols, piece);
  }
  return emulator;
}

describe('the emulator', () => {
  it('has parsed each write, however large, by the time that it returns, and answers only queries', () => {
    const answers = [];
    const emulator = new Emulator(size, { answer: (data) => answers.push(data) });
    for (const word of ['one', 'two', 'three']) {
      emulator.write(`${'flood\r\n'.repeat(50_000)}${word}`);
      assert.equal(emulator.screen(times).lines.at(-1), word);
    }
    emulator.write('\x1b[6n');
    assert.deepEqual(answers, ['\x1b[4;6R']);
  });

  it('blanks dim text in the bright lines, also after wide and combined characters', () => {
    const { lines, brightLines } = after('羊羊羊\x1b[2mx\x1b[0m\r\ne\u0301\x1b[2my\x1b[0mz\r\nplain').screen(times);
    assert.deepEqual(lines, ['羊羊羊x', 'e\u0301yz', 'plain', '']);
    assert.deepEqual(brightLines, ['羊羊羊', 'e\u0301 z', 'plain', '']);
  });

  it('puts in a snapshot the cursor, mouse encoding and scroll region that xterm.js itself reports', () => {
    const sequences = [
      ...['?25l', '?25h', '?1006h', '?1006l', '?1016h', '?1016l', '?1006;25l', '?1049h', '?1049l', '?47h', '!p'],
      ...['2;3r', '2r', ';2r', 'r', '3;2r', '2;99r'],
    ].map((sequence) => `\x1b[${sequence}`);
    const anyStep = fc.constantFrom(...sequences, '\x1bc', 4, 6);
    const report = (steps, rows = size.rows) => {
      const answers = [];
      const emulator = new Emulator({ ...size, rows }, { answer: (data) => answers.push(data) });
      for (const step of steps) {
        if (typeof step === 'string') emulator.write(step);
        else emulator.resize(size.cols, step);
      }
      emulator.write('\x1b[?25$p\x1b[?1006$p\x1bP$qr\x1b\\');
      assert.equal(answers.length, 3);
      return answers;
    };
    const property = fc.property(fc.array(anyStep, { maxLength: 12, size: 'max' }), (steps) => {
      const emulator = after(...steps);
      const { data, rows } = emulator.snapshot();
      const reported = report(steps);
      assert.deepEqual(report([data], rows), reported);
      assert.equal(emulator.screen(times).cursor.visible, reported[0] === '\x1b[?25;1$y');
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
