import assert from 'node:assert/strict';
import fc from 'fast-check';
import { LineSplitter } from '../../src/base/lines';

describe('splitting a stream into lines', () => {
  it('gives the same lines wherever the chunks end, even inside a character', () => {
    const lines = fc.array(fc.string({ unit: fc.constantFrom('a', ' ', '\r', 'é', '😀') }));
    const property = fc.property(lines, fc.integer({ min: 1, max: 9 }), (written, size) => {
      const bytes = Buffer.from(`${written.map((line) => `${line}\n`).join('')}unfinished`);
      const splitter = new LineSplitter();
      const read = [];
      for (let at = 0; at < bytes.length; at += size) read.push(...splitter.push(bytes.subarray(at, at + size)));
      assert.deepEqual(read.map(String), written);
    });
    fc.assert(property, { seed: 1 });
  });

  it('refuses a line as soon as it passes the limit, without waiting for its end', () => {
    const splitter = new LineSplitter(4);
    assert.deepEqual([...splitter.push(Buffer.from('1234\n5678\n123'))].map(String), ['1234', '5678']);
    assert.throws(() => [...splitter.push(Buffer.from('45'))], /longer than 4 bytes/);
  });
});
