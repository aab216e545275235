// The settings that are proposed for a repository, whichever way the user comes to them.
import { stringify } from 'yaml';
import type { SetupEntry } from '../task/spec';
import { toolchainsOf, type Project } from './toolchains';
import type { FolderFacts } from './workspace';

const LOCAL_SETTINGS = /^(\.env(\..+)?|\.envrc|\.npmrc|\.dev\.vars)$/;
const MAX_ALLOWED = 20;

/** What a project's files suggest. */
export function propose(project: Project): FolderFacts['proposal'] {
  const toolchains = toolchainsOf(project);
  const entries = toolchains.flatMap(({ setup: run, inputs }) => (run === undefined ? [] : { run, inputs }));
  const allow = [...new Set(toolchains.flatMap((each) => each.allow))].slice(0, MAX_ALLOWED);
  return {
    setup: entries.map(({ run }) => run).join(' && ') || undefined,
    setupEntries: entries.some(({ inputs }) => inputs) ? entries : undefined,
    copy: project.ignored.filter((name) => LOCAL_SETTINGS.test(name)),
    check: toolchains.find(({ check }) => check)?.check,
    allow: allow.length > 0 ? allow : undefined,
  };
}

/** One setting that the user can keep or leave out. */
export interface ProposedSetting {
  readonly name: keyof typeof PURPOSES;
  readonly value: string | true | readonly (string | SetupEntry)[];
}

const PURPOSES = {
  setup: 'Runs in each new worktree, before the agent starts',
  copy: 'Ignored files that each worktree gets. They are never committed',
  check: 'Decides whether the work is good. The agent may run it unasked',
  sandbox: 'Agents work without asking, kept from your other files and the network',
  allow: 'Commands that agents may run unasked. Most others wait for you',
};

export const purposeOf = ({ name }: ProposedSetting): string => PURPOSES[name];

/** In a sandbox nothing asks, so `allow` is only for where there is none. */
export function proposedSettings(proposal: FolderFacts['proposal'], canSandbox: boolean) {
  const { setupEntries, copy, check, allow } = proposal;
  const setup = setupEntries?.map((entry) => (entry.inputs ? entry : entry.run)) ?? proposal.setup;
  const values = { setup, copy: copy.length > 0 && copy, check, sandbox: canSandbox, allow: !canSandbox && allow };
  return (Object.keys(PURPOSES) as ProposedSetting['name'][]).flatMap((name): ProposedSetting[] => {
    const value = values[name];
    return value ? [{ name, value }] : [];
  });
}

const HEADING = '# How Drover prepares a worktree of this repository, and what its tasks default to.\n';
const EXAMPLE = '# setup: npm ci\n# copy: [.env]\n# defaults:\n#   check: npm test\n';

/** The text of `.drover/config.yaml`. With no settings it shows the form, as comments. */
export function settingsText(settings: readonly ProposedSetting[]): string {
  if (settings.length === 0) return HEADING + EXAMPLE;
  const named = (...names: string[]) =>
    Object.fromEntries(settings.filter(({ name }) => names.includes(name)).map(({ name, value }) => [name, value]));
  const defaults = named('check', 'sandbox', 'allow');
  const file = { ...named('setup', 'copy'), ...(Object.keys(defaults).length > 0 && { defaults }) };
  return HEADING + stringify(file, { lineWidth: 0 });
}
