import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { taskFields } from '../../src/core/task-file/fields';
import { readTasks } from '../../src/core/task-file/read-tasks';
import { configFields, readRepoConfig } from '../../src/core/task-file/repo-config';
import { respawnField } from '../../src/core/task-file/respawn-field';

const root = new URL('../../', import.meta.url);
const read = (page) => readFileSync(new URL(page, root), 'utf8');
const pages = ['README.md', ...readdirSync(new URL('docs', root)).map((name) => `docs/${name}`)].filter(
  (page) => page.endsWith('.md') && existsSync(new URL(page, root)),
);

/** Every YAML block of the manual is a task file, or else repository settings. */
const examples = pages.flatMap((page) =>
  [...read(page).matchAll(/^```ya?ml\n([^]*?)^```/gm)].map(([, text], index) => ({
    name: `${page}, example ${index + 1}`,
    text,
    isConfig: !/^(prompt|steps|tasks|- )/m.test(text),
  })),
);

describe("the manual's examples", () => {
  const { text, name } = examples.find((example) => example.isConfig && example.name.startsWith('docs/tasks.md'));
  const context = { config: readRepoConfig(text, name), defaultAgent: 'claude', nowMs: 0 };

  for (const { name, text, isConfig } of examples)
    it(`${name} is valid`, () => {
      if (isConfig) readRepoConfig(text, name);
      else assert.ok(readTasks({ text, name }, context).length > 0);
    });

  it('come with a row for every field', () => {
    const undocumented = (page, { shape }) => {
      const rows = read(page)
        .match(/^\|[^|]*/gm)
        .join('');
      return Object.keys(shape).filter((field) => !rows.includes(`\`${field}\``));
    };
    assert.deepEqual(undocumented('docs/tasks.md', taskFields), []);
    assert.deepEqual(undocumented('docs/tasks.md', configFields), []);
    assert.deepEqual(undocumented('docs/respawn.md', respawnField.options[1]), []);
  });
});
