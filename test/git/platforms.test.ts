import assert from 'node:assert/strict';
import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { unlinkFolders } from '../../src/git/links';
import { gitPathOn, optionsOn, removalFollowsLinksOn } from '../../src/git/platform';
import { pathsNamedIn } from '../../src/git/pointing-back';
import { git, repository, scratch, writeFiles } from '../support/scratch';

const onEach = (decide) => ['linux', 'darwin', 'win32'].map((platform) => decide(platform));

describe('git on each system', () => {
  it('is told to take long paths on Windows alone', () => {
    const repo = repository();
    const setting = (platform) => git(repo, ...optionsOn(platform), 'config', '--default=off', 'core.longpaths');
    assert.deepEqual(onEach(setting), ['off', 'off', 'true']);
  });

  it('writes a path with forward slashes, except where a backslash can be part of a name', () => {
    assert.deepEqual(
      onEach((platform) => gitPathOn(platform, 'a\\b')),
      ['a\\b', 'a\\b', 'a/b'],
    );
  });

  it("has a worktree's links to folders deleted first on Windows, and never what they lead to", async () => {
    assert.deepEqual(onEach(removalFollowsLinksOn), [false, false, true]);
    const [worktree, target] = [scratch(), scratch()];
    writeFiles(worktree, { 'node_modules/own.js': '' });
    writeFiles(target, { 'kept.js': '' });
    symlinkSync(worktree, join(target, 'back'), 'junction');
    symlinkSync(target, join(worktree, 'node_modules/linked'), 'junction');
    await unlinkFolders(worktree);
    assert.deepEqual(
      [readdirSync(join(worktree, 'node_modules')), readdirSync(target)],
      [['own.js'], ['back', 'kept.js']],
    );
  });

  it('knows the checkout in a copied file, however the system lets it be spelt', () => {
    assert.deepEqual(
      onEach((platform) => pathsNamedIn(platform, '/Users/me/App/src:/users/me/app\n/Users/me/App2', '/Users/me/App')),
      [['src'], ['src', ''], ['src', '']],
    );
    assert.deepEqual(pathsNamedIn('win32', "{'shop': 'c:\\\\My App\\\\src'}", 'C:\\My App'), ['src']);
  });
});
