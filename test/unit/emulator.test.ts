import assert from 'node:assert/strict';
import fc from 'fast-check';
import { Emulator } from '../../src/terminal/emulator';

const times = { atMs: 0, outputAtMs: 0 };
const output = [
  ...['word ', 'e\u0301', 'e\u0308', '羊', '\b', '\r', '\r\n', '\x1b[2m', '\x1b[0m', '\x1b[H', '\x1b[K', '\x1b[2J'],
  ...['\x1b[L', '\x1b[S', '\x1b[?1049h', '\x1b[?1049l', '\x1bc'],
];

describe('the emulator', () => {
  it('gives the same screen however often it was looked at before', () => {
    const anyStep = fc.oneof({ arbitrary: fc.constantFrom(...output), weight: 9 }, fc.integer({ min: 4, max: 14 }));
    const property = fc.property(fc.array(anyStep, { maxLength: 40, size: 'max' }), (steps) => {
      const [watched, unwatched] = [0, 1].map(() => new Emulator({ cols: 10, rows: 3 }));
      for (const step of steps) {
        for (const each of [watched, unwatched]) {
          if (typeof step === 'string') each.write(step);
          else each.resize(step, 3);
        }
        watched.screen(times);
      }
      assert.deepEqual(watched.screen(times), unwatched.screen(times));
    });
    fc.assert(property, { seed: 1, numRuns: 300, examples: [[['e\u0301', '\re\u0308']]] });
  });
});
