// What people do without Drover. Each of these says what it did.
import { hasMarkers } from './files';
import { hasBug } from './world';

const outcome = (text, worked) => (worked ? text : `${text}, which git refuses`);

function commit({ git, edit }, folder, who, ...flags) {
  const said = edit.change(folder, who);
  return outcome(said, git(folder, 'add', '-A') && git(folder, 'commit', '-qm', said, ...flags));
}

/** Drops the last commit or two, or amends the last. The first commit always stays. */
function rewrite(world, folder, who) {
  const { git, random } = world;
  const back = `HEAD~${random.pick([1, 1, 2])}`;
  if (random.below(3) > 0) return outcome(`resets to ${back}`, git(folder, 'reset', '--keep', back));
  if (!git(folder, 'rev-parse', '--verify', 'HEAD~')) return 'has nothing to amend';
  return `amends: ${commit(world, folder, who, '--amend')}`;
}

function asTeammate({ git, theirs }, act) {
  git(theirs, 'fetch', '-q');
  git(theirs, 'reset', '--hard', 'origin/trunk');
  const said = act();
  return outcome(said, git(theirs, 'push', '--force'));
}

function inWorktree(world, worktree, act) {
  world.edited = true;
  return world.oracle.byHand(act, worktree);
}

export function editWorktree(world, worktree) {
  const { edit, random } = world;
  const change = () => edit.change(worktree, 'hand');
  const edits = [
    ...[change, change, change, change, change],
    () => edit.change(worktree, 'bug'),
    () => edit.markers(worktree),
    () => edit.ignored(worktree),
    () => edit.mend(worktree, 'hand', (text) => hasMarkers(text) || hasBug(text)),
  ];
  return inWorktree(world, worktree, random.pick(edits));
}

export const commitInWorktree = (world, worktree) =>
  inWorktree(world, worktree, () => {
    const said = commit(world, worktree, 'hand');
    world.oracle.committed(worktree);
    return said;
  });

/** Each has a weight, and acts on the checkout or the remote. */
export const baseSteps = {
  'edit the checkout': [
    8,
    ({ edit, git, checkout, chance }) => {
      if (chance(15)) return edit.ignored(checkout);
      const said = edit.change(checkout, 'own');
      return chance(30) && git(checkout, 'add', '-A') ? `${said}, staged` : said;
    },
  ],
  'commit on the base': [10, (world) => commit(world, world.checkout, 'base')],
  'rewrite the base': [7, (world) => rewrite(world, world.checkout, 'base')],
  'commit on the remote': [6, (world) => asTeammate(world, () => commit(world, world.theirs, 'mate'))],
  'rewrite the remote': [6, (world) => asTeammate(world, () => rewrite(world, world.theirs, 'mate'))],
  fetch: [5, ({ git, checkout }) => outcome('fetches', git(checkout, 'fetch'))],
  pull: [
    9,
    ({ git, checkout, random }) => {
      const how = random.pick(['rebase', 'rebase', 'merge']);
      if (git(checkout, 'pull', how === 'rebase' ? '--rebase' : '--no-rebase', '--no-edit', '-Xtheirs')) return how;
      git(checkout, how, '--abort');
      return outcome(how, false);
    },
  ],
  push: [
    8,
    ({ git, checkout, chance }) => {
      const flags = chance(50) ? ['--force'] : [];
      return outcome(['pushes', ...flags].join(' '), git(checkout, 'push', ...flags));
    },
  ],
};
