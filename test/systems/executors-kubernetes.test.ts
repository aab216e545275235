import { describeSystem } from './describe-system';
import { chaos } from './executors/chaos';
import { forCluster } from './executors/cluster';
import { contract } from './executors/contract';
import { useFarSides } from './executors/fixture';
import { inPods } from './executors/in-pods';

// A cluster takes long to start, so all that needs one is here.
describeSystem('tasks in pods', forCluster, function () {
  this.timeout(400_000);
  const far = useFarSides({ ssh: true, kubernetes: true });
  inPods(far);
  contract(far, 'in a pod', { executor: 'pods' });
  chaos(far);
});
