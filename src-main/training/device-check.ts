/** A GPU driver can return wrong numbers without any error, so a GPU is checked against the CPU before each job. */
import { WhetstoneError } from '../contract/errors'
import type { DeviceChoice } from '../contract/recipe'
import type { Device } from '../tensor/device'

/** The relative L2 error allowed. Working devices differ by a few hundredths, because they round differently. */
const MAX_RELATIVE_ERROR = 0.2

function agree(actual: Float32Array, expected: Float32Array): boolean {
  const squaredError = actual.reduce((total, value, index) => total + (value - expected[index]!) ** 2, 0)
  const squaredNorm = expected.reduce((total, value) => total + value ** 2, 0)
  // If the CPU's result is not finite either, the model is at fault and not the device. Evaluation reports that later.
  return !Number.isFinite(squaredNorm) || squaredError <= MAX_RELATIVE_ERROR ** 2 * squaredNorm
}

/**
 * Opens a model on the chosen device, and checks a GPU by comparing the result of `sample` with the CPU's. `sample`
 * should use every operation that the job will. If they disagree, `auto` falls back to the CPU and any other choice
 * throws.
 */
export async function openOnVerifiedDevice<Opened extends Disposable & { device: Device }>(
  choice: DeviceChoice,
  open: (device: DeviceChoice) => Opened | Promise<Opened>,
  sample: (opened: Opened) => Promise<Float32Array>,
): Promise<Opened> {
  const opened = await open(choice)
  if (opened.device.isCpu) return opened
  let matchesCpu = false
  try {
    using onCpu = await open('cpu')
    matchesCpu = agree(await sample(opened), await sample(onCpu))
  } finally {
    if (!matchesCpu) opened[Symbol.dispose]()
  }
  if (matchesCpu) return opened

  const fault = `${opened.device.found.name} gave wrong results on a test batch`
  if (choice !== 'auto') {
    throw new WhetstoneError('device_unavailable', `${fault}.`, 'Update its driver, or set the device to cpu.')
  }
  const fallback = await open('cpu')
  fallback.device.warnings.push(`${fault}, so the CPU is used. A newer driver may mend that.`)
  return fallback
}
