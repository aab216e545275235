import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { count } from '../../base/text';
import type { LandingPreview, LandingResult } from '../../core/review/review';
import { landStrategies, type LandStrategy } from '../../core/task/spec';
import { landingNews, type TaskView } from '../../core/task/view';
import type { Commands } from '../commands/commands';
import { confirm, nameOf, notify, runs, separator, showBusyPicker, withCancel } from '../commands/dialogs';
import type { Drafts } from '../compose/drafts';
import { inertLine } from '../inert-text';
import type { Diffs } from './diffs';
import type { ReviewRound } from './round';
import { landingWarnings } from './wording';

/** An option that is absent takes each task's own value. */
interface LandOptions {
  readonly strategy?: LandStrategy;
  readonly push?: boolean;
  readonly allowMarkers?: boolean;
}

interface LandRequest extends LandOptions {
  readonly tasks: { readonly id: string; readonly title: string }[];
  readonly withPredecessors: boolean;
  readonly check?: false;
}

const strategyWords: Record<LandStrategy, string> = {
  squash: 'One commit on the base',
  merge: "A merge commit that keeps the task's commits",
  rebase: "The task's commits, replayed on the base",
};

export function registerLanding(commands: Commands, api: Api, diffs: Diffs, drafts: Drafts, round: ReviewRound): void {
  /** Resolves to false if any was refused. */
  async function land({ tasks, ...options }: LandRequest, message?: string): Promise<boolean> {
    const request = { ...options, message, tasks: tasks.map(({ id }) => id) };
    // The next diff opens while this one's check runs.
    void round.dealtWith(request.tasks);
    const results = await withCancel(`Landing ${nameOf(tasks)}`, (signal, say) => {
      const news = landingNews({ namesTask: tasks.length > 1 });
      const isNamed = ({ id }: TaskView) => request.tasks.includes(id);
      const watching = api.watch((changes) => news(changes.tasks.filter(isNamed)).slice(0, 1).forEach(say));
      return api.land(request, signal).finally(() => watching.dispose());
    });
    for (const { task, outcome } of results) if (outcome !== 'refused') await diffs.close(task);
    void announce(results);
    return results.every(({ outcome }) => outcome !== 'refused');
  }

  const editMessage = drafts.define<LandRequest>('landing', {
    action: 'Land',
    submit: (text, request) => land(request, text),
  });

  commands.forTasks('land', (tasks) => askAndLand(tasks));
  commands.forTasks('landUnchecked', (tasks) => askAndLand(tasks, false));

  async function askAndLand(tasks: readonly TaskView[], check?: false): Promise<void> {
    const busy = showBusyPicker(`Land ${nameOf(tasks)}`);
    // It goes only once the real picker has taken its place.
    const plan = await prepare(tasks).finally(() => setImmediate(() => busy.close()));
    if (!plan || busy.wasLeft) return;
    const { previews, landing, unsent, withPredecessors } = plan;
    const choice = await askOptions(tasks, previews, landing, { unsent, unchecked: check === false });
    if (!choice) return;
    if ('looksAt' in choice) {
      await vscode.commands.executeCommand('drover.showChanges', choice.looksAt);
      return;
    }
    const request = {
      ...choice.options,
      tasks: tasks.map(({ id, title }) => ({ id, title })),
      withPredecessors,
      check,
    };
    if (choice.editsMessage) await editMessage('Commit Message.txt', `${previews[0]?.message ?? ''}\n`, request);
    else await land(request);
  }

  /** Nothing, if the user does not want the tasks that these follow landed first. */
  async function prepare(tasks: readonly TaskView[]) {
    const previews = await Promise.all(tasks.map(({ id }) => api.landingPreview({ task: id })));
    const earlier = new Map(
      previews.flatMap(({ predecessors }) => predecessors.map(({ id, title }) => [id, title] as const)),
    );
    for (const { id } of tasks) earlier.delete(id);
    if (earlier.size > 0) {
      const detail = `It builds on work that has not landed:\n${[...earlier.values()].map((title) => `• ${inertLine(title)}`).join('\n')}`;
      const question = `Land ${count(earlier.size, 'earlier task')} before ${nameOf(tasks)}?`;
      if (!(await confirm(question, detail, 'Land Them First'))) return undefined;
    }

    const comments = await Promise.all(tasks.map(({ id }) => api.comments({ task: id })));
    // The previews have had every task's files read, so these are fresher than the tree's.
    const landing = await Promise.all(
      [...earlier.keys(), ...tasks.map(({ id }) => id)].map((task) => api.get({ task })),
    );
    const unsent = comments.flat().filter(({ sent, author }) => !sent && !author).length;
    return { previews, landing, unsent, withPredecessors: earlier.size > 0 };
  }
}

interface LandItem extends vscode.QuickPickItem {
  readonly does?: 'land' | 'message' | 'strategy' | 'push';
  readonly looksAt?: string;
}

/** `landing` is the tasks, after any predecessors that land with them. */
async function askOptions(
  tasks: readonly TaskView[],
  previews: readonly LandingPreview[],
  landing: readonly TaskView[],
  { unsent, unchecked }: { unsent: number; unchecked: boolean },
): Promise<{ looksAt: string } | { options: LandOptions; editsMessage: boolean } | undefined> {
  const branches = [...new Set(previews.flatMap(({ targets }) => targets.map(({ branch }) => branch)))];
  const hasMarkers = landing.some(({ markers }) => markers);
  const warnings = landingWarnings(landing).map(({ task, text, detail }): LandItem => ({
    label: `$(warning) ${inertLine(text)}`,
    detail: detail && inertLine(detail, 300),
    looksAt: task,
  }));
  const cautions = [
    hasMarkers && 'the conflict markers land too',
    unsent > 0 && `${count(unsent, 'comment')} not sent`,
  ].filter(Boolean);
  let options: LandOptions = hasMarkers ? { allowMarkers: true } : {};
  for (;;) {
    const strategies = [...new Set(previews.map(({ strategy }) => options.strategy ?? strategy))];
    const push = options.push ?? previews.some((preview) => preview.push);
    const subject = tasks.length === 1 && strategies[0] !== 'rebase' && previews[0]?.message.split('\n')[0];
    const actions: LandItem[] = [
      {
        does: 'land',
        label: `$(git-merge) Land ${hasMarkers ? 'Anyway ' : ''}on ${inertLine(branches.join(', '))}${unchecked ? ' Without the Check' : ''}`,
        detail: cautions.length > 0 ? `$(warning) ${cautions.join('; ')}` : undefined,
      },
      ...(subject
        ? [
            {
              does: 'message' as const,
              label: `$(edit) Edit Message${hasMarkers ? ' and Land Anyway' : ''}`,
              description: inertLine(subject),
            },
          ]
        : []),
      { does: 'strategy', label: '$(git-commit) Strategy', description: strategies.join(', ') },
      { does: 'push', label: '$(repo-push) Push Afterwards', description: push ? 'yes' : 'no' },
    ];
    const looks = [separator('Look first'), ...warnings];
    // Enter takes the first row, which must never be the one that lands conflict markers.
    const items: LandItem[] = hasMarkers
      ? [...looks, separator(''), ...actions]
      : [...actions, ...(warnings.length > 0 ? looks : [])];
    const picked = await vscode.window.showQuickPick(items, {
      title: `Land ${nameOf(tasks)}`,
      placeHolder: unchecked
        ? 'The check is not run, and the task records that'
        : 'The check runs on the result before the base moves',
    });
    if (!picked) return undefined;
    if (picked.looksAt) return { looksAt: picked.looksAt };
    if (picked.does === 'land' || picked.does === 'message')
      return { options, editsMessage: picked.does === 'message' };
    if (picked.does === 'push') options = { ...options, push: !push };
    else {
      const choices = landStrategies.map((label) => ({ label, description: strategyWords[label] }));
      options = {
        ...options,
        strategy: (await vscode.window.showQuickPick(choices, { title: 'Strategy' }))?.label ?? options.strategy,
      };
    }
  }
}

/** One notification. A task that landed has a `code` if it could not be pushed. */
async function announce(results: readonly LandingResult[]): Promise<void> {
  const incomplete = results.filter(({ outcome, code }) => outcome !== 'landed' || code !== undefined);
  const landed = results.filter((result) => !incomplete.includes(result));
  const [only] = results.length === 1 ? results : [];
  const sentences = only
    ? [only.detail]
    : [...(landed.length > 0 ? [`Landed ${nameOf(landed)}.`] : []), ...incomplete.map(({ detail }) => detail)];
  if (!incomplete[0]) await notify('Information', sentences.join(' '));
  else if (incomplete[0].code === 'conflict_markers')
    await notify('Warning', sentences.join(' '), {
      'Show Changes': runs('drover.showChanges', incomplete[0].task),
      'Land…': runs('drover.land', incomplete[0].task),
    });
  else await notify('Warning', sentences.join(' '), { 'Show Log': runs('drover.showLog', incomplete[0].task) });
}
