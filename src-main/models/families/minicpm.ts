import { OWN_CODE_MODULE } from '../convert/multimodal'
import type { Wrapper } from './family'

/** MiniCPM-V before 4.6, each version of which wraps another family's decoder. */
export const minicpmWrapper = (version: number): Wrapper => ({
  modelType: 'minicpmv',
  className: 'MiniCPMV',
  textModule: OWN_CODE_MODULE,
  mayBeFlat: true,
  version,
})
