import { contract } from '../agents/contract';
import { withAcpClis } from '../support/acp-clis';

const arrange = (env) => Object.assign(env, withAcpClis(env));

contract('opencode', { lacks: ['questions'], setup: { arrange } });
