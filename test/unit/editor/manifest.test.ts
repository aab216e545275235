import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { settingsSchema } from '../../../src/core/settings';

const root = join(import.meta.dirname, '../../..');
const read = (path) => readFileSync(join(root, path), 'utf8');
const { contributes } = JSON.parse(read('package.json'));
const declared = Object.assign({}, ...contributes.configuration.map(({ properties }) => properties));
const tableRows = read('docs/editor.md')
  .split('\n')
  .map((line) =>
    line
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim().replaceAll('`', '')),
  );

const editorOnly = ['drover.notifications', 'drover.revealQuestions', 'drover.serveAfterClose'];
const titleOf = (id) => contributes.commands.find(({ command }) => command === id)?.title;

describe('the manifest', () => {
  it('has the commands that the manual lists, by id and title', () => {
    const hidden = contributes.menus.commandPalette
      .filter(({ when }) => when === 'false')
      .map(({ command }) => command);
    const offered = contributes.commands.filter(({ command }) => !hidden.includes(command));
    const documented = tableRows.filter(([, id]) => id?.startsWith('drover.')).map(([title, id]) => `${id} ${title}`);
    assert.deepEqual(documented.sort(), offered.map(({ command, title }) => `${command} ${title}`).sort());
  });

  it('has the keys that the manual lists', () => {
    const documented = tableRows
      .filter(([key]) => /^Ctrl\+\S+$/.test(key))
      .map(([key, title]) => [key.toLowerCase(), title]);
    assert.deepEqual(
      documented,
      contributes.keybindings.map(({ key, command }) => [key, titleOf(command)]),
    );
  });

  it('has the settings that the manual lists, with their defaults', () => {
    const documented = tableRows
      .filter(([key, , effect]) => key?.startsWith('drover.') && effect)
      .map(([key, value]) => [key, JSON.parse(value)]);
    assert.deepEqual(
      documented.sort(),
      Object.entries(declared)
        .map(([key, setting]) => [key, setting.default])
        .sort(),
    );
  });

  it("declares each of the engine's settings, as the engine defines it, where no workspace can set it", () => {
    const { properties } = z.toJSONSchema(settingsSchema, { io: 'input' });
    const keys = Object.keys(properties).map((key) => `drover.${key}`);
    assert.deepEqual(Object.keys(declared).sort(), [...keys, ...editorOnly].sort());
    const fieldsOf = ({ additionalProperties }) => Object.keys(additionalProperties?.properties ?? {}).sort();
    const essence = (schema) => [
      schema.default,
      schema.type ?? 'string',
      schema.enum,
      schema.minimum,
      schema.exclusiveMinimum,
      fieldsOf(schema),
    ];
    for (const [key, schema] of Object.entries(properties)) {
      const setting = declared[`drover.${key}`];
      assert.deepEqual([key, setting.scope, ...essence(setting)], [key, 'machine', ...essence(schema)]);
      assert.match(setting.markdownDescription, /^[A-Z].{30,}\.$/, key);
    }
  });

  it('has every command that a menu, a link or a text names', () => {
    const inMenus = Object.values(contributes.menus).flatMap((items) => items.flatMap(({ command }) => command ?? []));
    const inLinks = [...JSON.stringify(contributes).matchAll(/[cC]ommand:(drover\.\w+)(?![\w.])/g)].map(([, id]) => id);
    assert.deepEqual(
      [...inMenus, ...inLinks].filter((id) => !titleOf(id)),
      [],
    );

    const pages = ['docs', 'media/walkthrough'].flatMap((folder) =>
      readdirSync(join(root, folder)).flatMap((name) => (name.includes('.') ? join(folder, name) : [])),
    );
    const named = [...pages, 'package.json'].flatMap((page) =>
      [...read(page).matchAll(/\*\*Drover: ([^*]+)\*\*/g)].map(([, title]) => title),
    );
    assert.deepEqual(
      named.filter((title) => !contributes.commands.some((command) => command.title === title)),
      [],
    );
  });

  it('has a page for each step of the walkthrough', () => {
    for (const { media } of contributes.walkthroughs[0].steps)
      assert.ok(existsSync(join(root, media.markdown)), media.markdown);
  });
});
