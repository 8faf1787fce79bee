import { z } from 'zod'

export const DeviceInfo = z.object({
  kind: z.enum(['cpu', 'cuda', 'vulkan', 'metal']),
  name: z.string(),
  memory_mb: z.number(),
})
export type DeviceInfo = z.infer<typeof DeviceInfo>

/** Something that this machine lacks, and how to fix that. */
export const Problem = z.object({ message: z.string(), hint: z.string() })
export type Problem = z.infer<typeof Problem>

/** What `whetstone doctor` reports. `kernels` names the CPU kernels in use. */
export const Diagnosis = z.object({
  version: z.string(),
  node: z.string(),
  home: z.string(),
  devices: z.array(DeviceInfo),
  kernels: z.string(),
  threads: z.number(),
  memory: z.object({ total_mb: z.number(), free_mb: z.number() }),
  disk: z.object({ total_mb: z.number(), free_mb: z.number() }),
  problems: z.array(Problem),
})
export type Diagnosis = z.infer<typeof Diagnosis>
