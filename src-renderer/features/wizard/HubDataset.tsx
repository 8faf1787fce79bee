import { useState } from 'react'
import { Button } from '../../components/Button'
import { takeHubDataset } from './intake'

export function HubDataset() {
  const [name, setName] = useState('')
  return (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault()
        takeHubDataset(name.trim())
      }}
    >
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
    </form>
  )
}
