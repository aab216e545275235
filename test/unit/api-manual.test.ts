import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { methods } from '../../src/api/api';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const manual = read('docs/command-line.md');

/** The names in one column of the table that has this first heading. */
function column(heading, index) {
  const [table] = new RegExp(`^\\| ${heading} +\\| [^]*?\\n\\n`, 'gm').exec(manual.slice(manual.indexOf('## The Api')));
  return table.split('\n').flatMap((row) => row.split('|')[index + 1]?.match(/(?<=`)[\w.]+(?=`)/g) ?? []);
}

describe("the Api's manual", () => {
  it('lists every method, and no other', () => {
    assert.deepEqual(column('For', 1).sort(), Object.keys(methods).sort());
  });

  it('lists every event, and no other', () => {
    assert.deepEqual(
      column('Type', 0).sort(),
      read('src/core/task/events.ts')
        .match(/(?<=^ {2}event\(')\w+\.\w+/gm)
        .sort(),
    );
  });

  it('lists every error code, and no other', () => {
    const [union] = /type ApiErrorCode =[^;]*/.exec(read('src/base/errors.ts'));
    assert.deepEqual(column('Code', 0).sort(), union.match(/(?<=')\w+(?=')/g).sort());
  });

  it('lists only error codes that exist', () => {
    const names = readdirSync(new URL('../../src', import.meta.url), { recursive: true });
    const isUser = (name) => name.endsWith('.ts') && !/core.errors\.ts$/.test(name);
    const source = names.flatMap((name) => (isUser(name) ? read(`src/${name}`) : [])).join();
    assert.deepEqual(
      column('Code', 0).filter((code) => !source.includes(`'${code}'`)),
      [],
    );
  });
});
