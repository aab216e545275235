import { describeSystem } from './describe-system';
import { contract } from './executors/contract';
import { useFarSides } from './executors/fixture';
import { mirroring } from './executors/mirroring';
import { asRoot } from './executors/namespaces';
import { onAHost } from './executors/on-a-host';
import { outOfReach } from './executors/out-of-reach';

describeSystem('tasks on an SSH host', asRoot, function () {
  this.timeout(400_000);
  const far = useFarSides({ ssh: true });
  onAHost(far);
  mirroring(far);
  outOfReach(far);
  contract(far, 'over SSH', { executor: 'box' }, { asksForTrust: true });
});
