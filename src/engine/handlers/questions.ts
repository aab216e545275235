import type { SomeHandlers } from '../../api/api';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { questionView, readChoices } from '../../core/question/answers';
import type { Question } from '../../core/question/question';
import type { Grants } from '../questions/grants';
import type { Questions } from '../questions/questions';
import type { State } from '../state/state';
import type { Repositories } from '../workspace/repositories';

interface Parts extends Pick<State, 'tasks' | 'ledger'> {
  readonly questions: Questions;
  readonly grants: Grants;
  readonly repositories: Repositories;
}

/** The calls about questions and standing permissions. */
export function questionHandlers({ tasks, ledger, questions, grants, repositories }: Parts) {
  /** By its id, or by the start of its own or its task's id. */
  function find(id: string): Question {
    const exact = questions.find(id);
    if (exact) return exact;
    const [first, second] = questions.open().filter((open) => open.id.startsWith(id) || open.task.startsWith(id));
    if (second) throw new DroverError('question_ambiguous', `"${id}" fits several open questions. Give one's own id.`);
    if (first) return first;
    const message = `There is no open question "${oneLine(id)}", nor a task of that id with one.`;
    throw new DroverError('question_unknown', message);
  }

  return {
    async questions({ task, folders }) {
      const repos = await repositories.rootsOf(folders);
      const only = task === undefined ? undefined : tasks.get(task).id;
      return questions.open().flatMap((question) => {
        const { id, spec, workspace } = tasks.get(question.task);
        const wanted = (only ?? id) === id && (!repos || workspace.repos.some(({ path }) => repos.includes(path)));
        return wanted ? questionView(question, spec.title) : [];
      });
    },

    async answer({ question: id, answer, key }) {
      const task = questions.find(id)?.task ?? tasks.query({ idPrefix: id, limit: 1 })[0]?.id ?? find(id).task;
      await ledger.once(task, key, () => {
        const question = requireOpen(find(id));
        return questions.answer(question, { by: 'user', choices: readChoices(question, answer) }, { key });
      });
      return undefined;
    },

    async holdQuestion({ question: id }) {
      const question = requireOpen(find(id));
      await ledger.commit(question.task, { questions: [{ ...question, deadline: undefined }] });
      return undefined;
    },

    grants: async ({ folders }) => grants.list(await repositories.rootsOf(folders)),

    async revokeGrant({ grant, key }) {
      await grants.revoke(grant, key);
      return undefined;
    },
  } satisfies SomeHandlers;
}

function requireOpen(question: Question): Question {
  if (question.state === 'open') return question;
  throw new DroverError('question_closed', `"${oneLine(question.text, 80)}" has been ${question.state} already.`);
}
