import { setFlagsFromString } from 'node:v8'

/** A later V8 may lack the flag that stops the young generation from growing, and would print an error for it. */
const NEWEST_V8_WITH_FLAG = 12

/**
 * Has V8 collect garbage early from now on. Left alone, it lets tens of megabytes pile up while rows stream through, so
 * a long file would take more memory than a short one. It affects the whole process, so the package's client, which
 * runs in someone else's, must not call it.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--optimize-for-size')
  if (parseInt(process.versions.v8) <= NEWEST_V8_WITH_FLAG) setFlagsFromString('--semi-space-growth-factor=1')
}
