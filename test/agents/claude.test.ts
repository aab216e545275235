import { contract } from './contract';

contract('claude');
