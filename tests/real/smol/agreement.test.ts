import { expect, inject, test } from 'vitest'
import { checkAgreement, referenceOfLlamaCpp } from '../../../src-main/training/agreement'
import { faults, loadWithFault } from '../../support/faulty-graphs'

const [{ path }] = inject('smol').models
const reference = await referenceOfLlamaCpp(path, 1)

// The quickstart has trained on this file, so the sound graph has passed the same check.
test.each(Object.entries(faults))('SmolLM2 with %s is refused', async (_, fault) => {
  using model = await loadWithFault(path, fault, { device: 'cpu', kernels: 'auto', threads: 1 })
  await expect(checkAgreement(model, reference, 1)).rejects.toMatchObject({ code: 'unsupported_model' })
})
