/** A GPU's driver can give wrong numbers and no error, so before a job it is held to the CPU. */
import { WhetstoneError } from '../contract/errors'
import type { DeviceChoice } from '../contract/recipe'
import type { Device } from '../tensor/device'

/** Sound devices differ by a few hundredths, because they round differently. */
const MAX_ERROR = 0.2

function agree(actual: Float32Array, expected: Float32Array): boolean {
  const difference = actual.reduce((total, value, index) => total + (value - expected[index]!) ** 2, 0)
  const size = expected.reduce((total, value) => total + value ** 2, 0)
  // A model that is not finite on the CPU either is no fault of the device, and scoring will say so.
  return !Number.isFinite(size) || difference <= MAX_ERROR ** 2 * size
}

/** Opens something on the chosen device. `sample` computes with it, by every operation that the job will use. */
export async function openOnSoundDevice<Opened extends Disposable & { device: Device }>(
  choice: DeviceChoice,
  open: (device: DeviceChoice) => Opened | Promise<Opened>,
  sample: (opened: Opened) => Promise<Float32Array>,
): Promise<Opened> {
  const opened = await open(choice)
  if (opened.device.isCpu) return opened
  let isSound = false
  try {
    using onCpu = await open('cpu')
    isSound = agree(await sample(opened), await sample(onCpu))
  } finally {
    if (!isSound) opened[Symbol.dispose]()
  }
  if (isSound) return opened

  const fault = `${opened.device.found.name} gave wrong results on a test batch`
  if (choice !== 'auto') {
    throw new WhetstoneError('device_unavailable', `${fault}.`, 'Update its driver, or set the device to cpu.')
  }
  const instead = await open('cpu')
  instead.device.warnings.push(`${fault}, so the CPU is used. A newer driver may mend that.`)
  return instead
}
