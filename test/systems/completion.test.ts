import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { findShell } from '../../scripts/programs/shells.js';
import { dismissUsers, shell, user } from '../cli/drover';
import { closeTerminals, onTerminal } from '../cli/on-terminal';
import { scratch, writeFiles } from '../support/scratch';
import { describeSystem } from './describe-system';

/** How each is started with no files of the user's, and the manual's line for it. */
const SHELLS = {
  bash: [['--norc'], 'source <(drover completion bash)'],
  zsh: [['-f'], 'autoload -U compinit; compinit -u; source <(drover completion zsh)'],
  fish: [['--no-config', '-C', 'set fish_autosuggestion_enabled 0'], 'drover completion fish | source'],
};

for (const [name, [args, loading]] of Object.entries(SHELLS)) {
  const program = await findShell(name).catch((error) => error);
  const probe = () => assert.ok(typeof program === 'string', program);

  describeSystem(`completion in ${name}`, { needs: name, probe }, () => {
    afterEach(() => (closeTerminals(), dismissUsers()));

    it('completes commands, flags, their values, ids and files', async () => {
      const [me, bin] = [user(), scratch('bin')];
      symlinkSync(me.command, join(bin, 'drover'));
      const [id] = await me.run(shell('$(touch never); a `title`', 'touch a'));
      writeFiles(me.repo, { 'night.drover.yaml': '' });
      const env = { ...me.env, PATH: `${bin}:${me.env.PATH}`, fish_features: 'no-query-term' };
      const typed = onTerminal({ ...me, env, command: program }, args, { cols: 200, rows: 100 });
      await typed.shows(/\S/);
      typed.child.write(`${loading}; echo load""ed\r`);
      await typed.shows(/^loaded/m);
      for (const [start, whole] of [
        ['checkp', 'checkpoints'],
        ['config uns', 'config unset'],
        ['land --strat', 'land --strategy'],
        ['land --strategy sq', 'land --strategy squash'],
        ['remove --state fai', 'remove --state failed'],
        ['diff --stat ', `diff --stat ${id}`],
        ['run nig', 'run night.drover.yaml'],
      ]) {
        typed.child.write(`\x15drover ${start}\t`);
        await typed.shows(new RegExp(`drover ${whole}`));
      }
    }).timeout(180_000);
  });
}
