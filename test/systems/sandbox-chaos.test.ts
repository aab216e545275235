import { chaos } from '../crash/chaos/scenario';
import { withBubblewrap } from '../support/bubblewrap';
import { describeSandbox } from './sandbox/fixture';

describeSandbox('chaos, with half of the tasks in a sandbox', () => chaos(withBubblewrap));
