import { keepMs, type ExecutorSettings } from '../../core/task/placement';
import { HEARTBEAT_FILE } from '../remote/protocol';

export const CONTAINER = 'task';
export const FOLDER = '/drover';
export const OWNER_LABEL = 'drover/owner';

const USER = 1000;
const LONGEST_LOOK_SECONDS = 30;
/** These belong to a container, and may be written straight under `pod`. */
const CONTAINER_FIELDS = ['resources', 'env', 'envFrom', 'volumeMounts', 'imagePullPolicy'];

type Fields = Readonly<Record<string, unknown>>;

const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** As Kubernetes patches: groups by field, lists of named things by name, and `null` takes a field out. */
function merge(ours: unknown, theirs: unknown): unknown {
  if (isFields(ours) && isFields(theirs)) {
    const fields = Object.entries(theirs).map(
      ([name, value]) => [name, merge(ours[name], value) ?? undefined] as const,
    );
    return { ...ours, ...Object.fromEntries(fields) };
  }
  if (!Array.isArray(ours) || !Array.isArray(theirs) || !ours.every(isFields) || !theirs.every(isFields)) return theirs;
  const sameAs = (one: Fields) => (other: Fields) => one.name === other.name;
  const kept = ours.map((item) => theirs.filter(sameAs(item)).reduce(merge, item));
  return [...kept, ...theirs.filter((item) => !ours.some(sameAs(item)))];
}

/** The pod's first process. It reaps orphans, and exits once no worker has left its sign for `keep`. */
function waitForEngine(settings: ExecutorSettings): string {
  const keep = keepMs(settings) / 1000;
  const look = Math.min(LONGEST_LOOK_SECONDS, Math.ceil(keep / 4));
  const sign = `${FOLDER}/${HEARTBEAT_FILE}`;
  return `trap 'exit 0' TERM; idle=0
while [ $idle -lt ${keep} ]; do
  sleep ${look} & wait $!
  if [ -e ${sign} ]; then rm -f ${sign}; idle=0; else idle=$((idle + ${look})); fi
done`;
}

export function manifestOf(settings: ExecutorSettings, name: string, labels: { owner: string; task: string }): unknown {
  const { image, pod: { metadata = {}, spec: nested, ...beside } = {} } = settings.kubernetes ?? {};
  const written = Object.entries({ ...beside, ...(isFields(nested) && nested) });
  const part = (wanted: boolean) =>
    Object.fromEntries(written.filter(([key]) => CONTAINER_FIELDS.includes(key) === wanted));
  const { containers = [], ...spec } = part(false);
  // One with no image of its own is about the task's.
  const named = [containers]
    .flat()
    .map((each) => (isFields(each) && !each.image ? { ...each, name: CONTAINER } : each));
  const ours = {
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 5,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: {
      ...{ runAsNonRoot: true, runAsUser: USER, runAsGroup: USER, fsGroup: USER },
      seccompProfile: { type: 'RuntimeDefault' },
    },
    containers: [
      {
        name: CONTAINER,
        image,
        command: ['sh', '-c', waitForEngine(settings)],
        securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
        volumeMounts: [{ name: 'drover', mountPath: FOLDER }],
      },
    ],
    volumes: [{ name: 'drover', emptyDir: {} }],
  };
  const own = { 'app.kubernetes.io/managed-by': 'drover', [OWNER_LABEL]: labels.owner, 'drover/task': labels.task };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: merge(metadata, { name, labels: own }),
    spec: merge(ours, { ...spec, containers: [{ ...part(true), name: CONTAINER }, ...named] }),
  };
}
