import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { count } from '../../base/text';
import { candidateName } from '../../core/opinions/wording';
import type { Commands } from '../commands/commands';
import { confirm, nameOf, sayDone, withSpinner } from '../commands/dialogs';
import { inertLine } from '../inert-text';
import type { Diffs } from './diffs';
import type { LineComments } from './line-comments';

export function registerOpinions(
  commands: Commands,
  api: Api,
  comments: LineComments,
  diffs: Diffs,
  showComparison: (task: string) => void,
): void {
  commands.forTask('reviewWithAgent', async (task) => {
    const { reviewer } = (await api.get({ task: task.id })).spec;
    // Its own reviewer comes first and its author last, since another agent is likelier to see what that missed.
    const order = (name: string) => (name === reviewer?.agent ? 0 : name === task.agent ? 2 : 1);
    const items = (await api.agents())
      .filter(({ path }) => path ?? task.executor)
      .toSorted((one, other) => order(one.name) - order(other.name))
      .map(({ name, title }) => ({
        label: inertLine(title),
        description: [inertLine(name), ['its reviewer', '', 'its author, in a new conversation'][order(name)]]
          .filter(Boolean)
          .join(' · '),
        name,
      }));
    const picked = await vscode.window.showQuickPick(items, {
      title: `Review ${nameOf([task])} with Agent`,
      placeHolder: items.length > 0 ? 'Serious findings go back to the author' : 'No agent is installed',
      matchOnDescription: true,
    });
    if (!picked) return;
    await withSpinner('Starting the review', () => api.reviewWithAgent({ task: task.id, agent: picked.name }));
    sayDone(`Reviewing ${nameOf([task])}`);
  });

  commands.forTask('dismissFindings', async (task) => {
    const open = (await api.comments({ task: task.id })).filter(({ reviewer, sent }) => reviewer && !sent);
    const items = open.map(({ id, path, line, severity, text }) => ({
      label: inertLine(`${path}:${line}`),
      description: severity,
      detail: inertLine(text, 300),
      id,
    }));
    const title = `Dismiss Findings of ${nameOf([task])}`;
    const picked = (await vscode.window.showQuickPick(items, { title, canPickMany: true })) ?? [];
    for (const { id } of picked) await api.deleteComment({ task: task.id, comment: id });
    await comments.refresh(task.id);
    if (picked.length > 0) sayDone(`Dismissed ${count(picked.length, 'finding')}`);
  });

  commands.forTask('compareCandidates', ({ id, candidate }) => showComparison(candidate?.of[0] ?? id));

  commands.add('diffCandidates', async (own, other) => {
    const [task, against] = await Promise.all([api.get({ task: String(own) }), api.get({ task: String(other) })]);
    const heading = [against, task].map((each) => candidateName(each).split(':')[0]).join(' → ');
    await diffs.show(task, { from: 'base', to: 'now', against: against.id }, heading);
  });

  commands.forTask('pickCandidate', async (task) => {
    const others = (await api.compare({ task: task.id })).filter(
      ({ id, shelf }) => id !== task.id && shelf !== 'removed',
    );
    const atWork = others.filter(({ state }) => state === 'running' || state === 'waiting').length;
    const detail = `That stops ${count(atWork, 'other candidate')} still at work. The others are discarded, and can be restored.`;
    if (atWork > 0 && !(await confirm(`Pick ${inertLine(candidateName(task))}?`, detail, 'Pick'))) return;
    await withSpinner('Discarding the other candidates', () => api.pick({ task: task.id }));
    sayDone(`Picked ${inertLine(candidateName(task))}`);
  });
}
