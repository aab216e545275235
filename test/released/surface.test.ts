import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { builtCommand, root } from '../cli/drover';
import { answersOf } from './answers';
import { brokenUses, losses, missing, narrowingsOfGroup } from './compare';
import { readFixture, versions } from './releases';
import { declaredSurface } from './surface';

const assertNone = (faults) => assert.deepEqual(faults, []);

for (const version of versions()) {
  describe(`a program written against ${version}`, function () {
    this.timeout(180_000);
    const old = readFixture(version, 'surface.json');
    let now;
    before(async () => {
      builtCommand();
      now = await declaredSurface(root);
    });

    it('finds the extension, its program and every command id', () => {
      assert.equal(now.extension.id, old.extension.id);
      assertNone(missing(old.extension.programs, now.extension.programs));
      assertNone(missing(old.commandIds, now.commandIds));
    });

    it('can give every command, argument and flag', () => assertNone(brokenUses(old.command, now.command)));

    it('can call every method with the same arguments', () => assertNone(narrowingsOfGroup(old.methods, now.methods)));

    it('can write the same task files and repository settings', () => {
      assertNone(narrowingsOfGroup(old.files, now.files));
    });

    it('finds every setting, with its default and its scope', () => {
      assertNone(narrowingsOfGroup(old.settings, now.settings));
      assertNone(Object.keys(old.settings).filter((name) => old.settings[name].scope !== now.settings[name].scope));
    });

    it('finds every error code, declared and in use', () => {
      assertNone(missing(old.errorCodes, now.errorCodes));
      // Types are not in a bundle, so a code is there only if something raises it or looks for it.
      const bundles = ['command', 'extension'].map((name) => readFileSync(`${root}/dist/${name}.cjs`, 'utf8')).join();
      assertNone(old.errorCodes.filter((code) => !bundles.includes(`"${code}"`)));
    });

    it('gets the same exit codes, error codes, JSON fields and defaults', async () => {
      const answers = await answersOf(root, version);
      const faults = Object.entries(readFixture(version, 'answers.json')).flatMap(([use, { shape = [], ...rest }]) => [
        ...losses(rest, answers[use], use),
        ...missing(shape, answers[use].shape ?? []).map((field) => `${use} no longer gives ${field}`),
      ]);
      assertNone(faults);
    });
  });
}
