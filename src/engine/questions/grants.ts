import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { covers, grantFor, grantText, reachOf, type Grant, type GrantView } from '../../core/permission/grants';
import { prefixesToOffer } from '../../core/permission/prefixes';
import { allowedBy } from '../../core/permission/shell';
import { chosen, standingChoice, type Offer } from '../../core/question/answers';
import type { Ask, Choice, Question } from '../../core/question/question';
import { taskStates, type Task } from '../../core/task/task';
import type { Store } from '../ports/store';
import type { Change } from '../state/change';
import { derivedId } from '../state/ids';
import type { State } from '../state/state';
import { stored } from '../state/values';

/** A call is repeated only after a hand-over, so few keys are ever needed. */
const REMEMBERED_KEYS = 50;

interface Parts extends Pick<State, 'tasks' | 'values' | 'ledger'> {
  readonly store: Pick<Store, 'valueKeys'>;
}

const repoOf = (task: Task): string => task.workspace.repos[0]?.path ?? '';

const commandOf = ({ tool }: Ask): string | undefined => (tool?.name === 'shell' ? tool.subject : undefined);

const exactGrant = ({ workspace }: Task, { tool }: Ask): Grant | undefined =>
  grantFor(
    tool,
    workspace.inventory.flatMap(({ worktree }) => worktree ?? []),
  );

/** A dialog may name the worktree, whose path has the task's id. */
const forAnyTask = (text: string, { id }: Task): string => text.replaceAll(id, 'TASK');

function dialogGrant(task: Task, agent: string, { text, detail, parts }: Ask): Grant {
  // The terminal wraps a path anywhere, and the CLI may cut it short.
  const withoutPaths = (words = '') => words.replace(/\S*[\\/]\S*/g, '').replace(/\s+/g, ' ');
  const labels = parts.flatMap(({ options }) => options.map(({ label }) => label));
  const said = [`${agent}:`, withoutPaths(text), withoutPaths(detail?.text), ...labels].join(' ');
  return { name: 'dialog', subject: forAnyTask(said, task) };
}

const idOf = (owner: string, { name, subject = '', prefix = '' }: Grant): string =>
  derivedId([owner, name, subject, prefix], 8);

/** What needs no question: a task's check, its `allow`, and the standing permissions that the user has given. */
export class Grants {
  constructor(private readonly parts: Parts) {}

  /** Why a request is allowed without asking, if it is. */
  reasonToAllow(task: Task, ask: Ask): string | undefined {
    if (ask.kind !== 'permission') return undefined;
    // Approving a plan puts a CLI in the mode in which it asks about commands, whatever mode it started in.
    const { sandbox, permissions } = task.spec;
    if (sandbox && task.progress?.planApproved && (permissions === 'plan' || permissions === 'bypass'))
      return 'Allowed in its sandbox, since its plan is approved';
    const standing = 'Allowed by your standing permission';
    if (covers(this.#heldBy(task), exactGrant(task, ask))) return standing;
    const command = commandOf(ask);
    if (command === undefined) return undefined;
    if (command.trim() === task.spec.check?.command.trim()) return "Allowed as the task's check";
    if (allowedBy(task.spec.allow ?? [], command)) return "Allowed by the task's `allow`";
    return allowedBy(this.#prefixesOf(task), command) ? standing : undefined;
  }

  /** The answer that the user gave to this very dialog in a pre-flight of the repository. */
  dialogAnswer(task: Task, agent: string, ask: Ask): Choice[] | undefined {
    const wanted = dialogGrant(task, agent, ask);
    const answer = ask.kind === 'dialog' && this.#inRepo(repoOf(task)).find((grant) => covers([grant], wanted))?.answer;
    if (!answer) return undefined;
    const labels = ask.parts[0]?.options.map(({ label }) => label) ?? [];
    return [{ labels: labels.filter((label) => answer.includes(forAnyTask(label, task))) }];
  }

  /** Has the repository's tasks give the answers that the user gave to these dialogs. */
  async rememberDialogs(task: Task, agent: string, dialogs: readonly Question[]): Promise<void> {
    const given = dialogs.map((dialog) => ({
      ...dialogGrant(task, agent, dialog),
      answer: dialog.answer?.choices[0]?.labels.map((label) => forAnyTask(label, task)),
    }));
    const others = this.#inRepo(repoOf(task)).filter((grant) => !covers(given, grant));
    if (given.length > 0) await this.parts.ledger.setValues(stored.grants(repoOf(task)).set([...others, ...given]));
  }

  /** The standing permissions that a question can offer. None for a request that is not known in full. */
  offerFor(task: Task, ask: Ask): Offer | undefined {
    const exact = ask.kind === 'permission' && exactGrant(task, ask);
    if (!exact) return undefined;
    const prefixes = prefixesToOffer(commandOf(ask) ?? '', this.#prefixesOf(task));
    return { reach: reachOf(exact), prefixes };
  }

  /** The change that stores what an answer grants, if it grants anything beyond its own request. */
  givenBy(task: Task, question: Question): Pick<Change, 'task' | 'values'> | undefined {
    const choice = question.kind === 'permission' && standingChoice(question, chosen(question));
    const exact = exactGrant(task, question);
    if (!choice || !exact) return undefined;
    const given = choice.prefixes?.map((prefix) => ({ name: 'shell', prefix })) ?? [exact];
    const added = (held: readonly Grant[]) => [...held, ...given.filter((grant) => !covers(held, grant))];
    return choice.scope === 'task'
      ? { task: { grants: added(task.grants) } }
      : { values: stored.grants(repoOf(task)).set(added(this.#inRepo(repoOf(task)))) };
  }

  /** Those of repositories, then those of tasks that can still run. */
  list(repos?: readonly string[]): GrantView[] {
    const { store, tasks } = this.parts;
    const view = (grant: Grant, owner: Pick<GrantView, 'repo' | 'task' | 'title'>): GrantView => ({
      id: idOf(owner.task ?? owner.repo, grant),
      text: grantText(grant),
      ...grant,
      ...owner,
    });
    const { key } = stored.grants('');
    const ofRepos = (repos ?? store.valueKeys(key).map((each) => each.slice(key.length))).flatMap((repo) =>
      this.#inRepo(repo).map((grant) => view(grant, { repo })),
    );
    const ofTasks = tasks
      .query({ repos, states: taskStates.filter((state) => state !== 'done') })
      .flatMap((task) =>
        task.grants.map((grant) => view(grant, { repo: repoOf(task), task: task.id, title: task.spec.title })),
      );
    return [...new Map([...ofRepos, ...ofTasks].map((each) => [each.id, each])).values()];
  }

  async revoke(id: string, key: string | undefined): Promise<void> {
    const { tasks, values, ledger } = this.parts;
    const keys = values.get(stored.revocationKeys) ?? [];
    if (key !== undefined && keys.includes(key)) return ledger.save();
    const found = this.list().find((grant) => grant.id === id);
    if (!found) {
      const message = `There is no standing permission "${oneLine(id)}". \`drover grants --all\` lists their ids.`;
      throw new DroverError('grant_unknown', message);
    }
    const { repo, task, text } = found;
    const without = (held: readonly Grant[]) => held.filter((grant) => !covers([grant], found));
    const remembered = key === undefined ? {} : stored.revocationKeys.set([...keys, key].slice(-REMEMBERED_KEYS));
    if (task === undefined)
      return ledger.setValues({ ...remembered, ...stored.grants(repo).set(without(this.#inRepo(repo))) });
    await ledger.commit(task, {
      task: { grants: without(tasks.get(task).grants) },
      values: remembered,
      notes: [{ kind: 'answer', text: `Revoked a standing permission: ${text}` }],
    });
  }

  #prefixesOf(task: Task): string[] {
    return [...(task.spec.allow ?? []), ...this.#heldBy(task).flatMap(({ prefix }) => prefix ?? [])];
  }

  #heldBy(task: Task): Grant[] {
    return [...task.grants, ...this.#inRepo(repoOf(task))];
  }

  #inRepo(repo: string): readonly Grant[] {
    return this.parts.values.get(stored.grants(repo)) ?? [];
  }
}
