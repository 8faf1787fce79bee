import { useState } from 'react'
import { Button } from '../../components/Button'
import { RowForm } from '../../components/RowForm'
import { importHubDataset } from './import-data'

export function HubDataset() {
  const [name, setName] = useState('')
  return (
    <RowForm onSubmit={() => importHubDataset(name.trim())}>
      <input
        className="input"
        aria-label="Dataset on Hugging Face"
        placeholder="Or name a dataset on Hugging Face, such as openai/gsm8k:main"
        spellCheck={false}
        value={name}
        onChange={({ target }) => setName(target.value)}
      />
      <Button type="submit" disabled={name.trim() === ''}>
        Fetch
      </Button>
    </RowForm>
  )
}
