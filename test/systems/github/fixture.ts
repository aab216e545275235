import { findDebiansGh, findRecentGh } from '../../../scripts/programs/gh.js';
import { startGitHub } from '../../support/github';
import { disposedAfterEach } from '../../support/task-calls';
import { describeSystem } from '../describe-system';

const programs = {
  recent: await findRecentGh().catch((error) => error),
  "Debian's": await findDebiansGh().catch((error) => error),
};

export const VERSIONS = Object.keys(programs);

/** Limits are for a loaded machine. Nothing waits this long when all is well. */
export const PATIENCE_MS = 180_000;

/** `suite` is given a function that starts a stand-in, which is closed after the test. */
export function describeGitHub(title, version, suite) {
  const gh = programs[version];
  const probe = () => {
    if (gh instanceof Error) throw gh;
  };
  describeSystem(
    `${title}, with ${version === 'recent' ? 'a recent' : version} gh`,
    { needs: 'gh', probe },
    function () {
      this.timeout(5 * PATIENCE_MS);
      suite(disposedAfterEach((options) => startGitHub({ gh, ...options })));
    },
  );
}
