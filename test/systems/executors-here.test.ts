import { describeSystem } from './describe-system';
import { contract } from './executors/contract';
import { useFarSides } from './executors/fixture';
import { asRoot } from './executors/namespaces';

describeSystem('the contract of executors, on this machine', asRoot, function () {
  this.timeout(400_000);
  const far = useFarSides({});
  contract(far, 'locally', {});
  contract(far, 'in the sandbox', { sandbox: true });
});
