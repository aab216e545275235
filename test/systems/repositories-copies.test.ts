import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { configured, finished, running } from '../git/repositories';
import { useDrover } from '../support/engine';
import { writeFiles } from '../support/scratch';
import { describeSystem } from './describe-system';

const python = {
  needs: 'Python 3 with setuptools',
  probe: () => execFileSync('python3', ['-c', 'import setuptools, venv'], { stdio: 'pipe' }),
};

describeSystem('a copy of an editable install', python, () => {
  const start = useDrover();

  it('is flagged and does not land by itself, unless setup mends it', async () => {
    const setupPy = "from setuptools import setup\nsetup(name='shop', package_dir={'': 'src'}, py_modules=['shop'])\n";
    const files = { 'setup.py': setupPy, 'src/shop.py': '', '.gitignore': '.venv\n*.egg-info\n__pycache__\n' };
    const drover = await start({ files: { ...files, ...configured({ copy: ['.venv'] }) } });
    const inRepo = (program, ...args) =>
      execFileSync(program, args, { cwd: drover.repo, env: drover.env, stdio: 'pipe' });
    inRepo('python3', '-m', 'venv', '--without-pip', '--system-site-packages', '.venv');
    inRepo('.venv/bin/python', 'setup.py', 'develop', '--no-deps');
    const fields = { check: '.venv/bin/python -c "import shop"', land: 'auto' };
    const task = await finished(drover, 'echo "broken(" > src/shop.py', fields);
    assert.deepEqual([task.check, (await drover.api.report()).tasks[0].outcome], ['passed', 'flagged']);
    assert.match(task.caveats[0], /point back at your checkout.*\.venv\/.*\.pth.*"setup"/);
    assert.doesNotMatch((await drover.decisions(task.id)).join(), /Landing it/);
    const { ok, findings } = await drover.api.preflight({ folder: drover.repo, source: { value: running('true') } });
    assert.deepEqual([ok, findings.some(({ text }) => text === task.caveats[0])], [false, true]);

    const setup = 'rm -r .venv && python3 -m venv --without-pip .venv';
    writeFiles(drover.repo, configured({ copy: ['.venv', '.env', 'linked'], setup }));
    writeFiles(drover.repo, { '.env': `UPLOADS=${drover.repo}/uploads\nOTHER=${drover.repo}-old/src\n` });
    symlinkSync(join(drover.repo, 'src'), join(drover.repo, 'linked'));
    assert.match((await finished(drover, 'touch a')).caveats[0], /task's: linked\. Take/);
  });
});
