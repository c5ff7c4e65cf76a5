"""The home as a whole: `kalender backup`, `restore`, `rotate-key` and `reset-key`."""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from kalender.app import Gateway
from kalender.cli.asking import ask, at_terminal, confirm, yes_option
from kalender.cli.output import json_option, note, print_json, progress, say
from kalender.cli.running import run
from kalender.errors import OwnerError
from kalender.settings import FILE_NAME, Settings, load_settings, read_secret
from kalender.store import rekey
from kalender.store.backup import is_encrypted, make_backup, restore_backup, save_backup


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@click.option("--no-passphrase", is_flag=True, help="Do not ask for one, and do not encrypt it.")
@json_option
def backup(file: str, force: bool, no_passphrase: bool, as_json: bool) -> None:
    """Write the whole home, key included, to one file, or with - to standard output."""
    settings = load_settings()
    path = None if file == "-" else Path(file).expanduser()
    if path:
        _check_place(path, settings.home, force)
    elif as_json or not sys.stdout or sys.stdout.isatty():
        raise OwnerError("with -, standard output is the backup: redirect it, and drop any --json")

    async def back_up(gateway: Gateway) -> None:
        if not (gateway.accounts.directory.accounts() or gateway.accesses.all()):
            raise OwnerError(f"{settings.home} holds nothing yet: is KALENDER_HOME right?")
        gateway.store.check_key()
        passphrase = None if no_passphrase else _new_passphrase(settings)
        with progress("Writing the backup"):
            data = await make_backup(settings, gateway.store, passphrase)
        if path:
            save_backup(data, path)
        else:
            _send(data)
        if as_json:
            print_json({"file": str(path), "encrypted": bool(passphrase)})
            return
        (say if path else note)(
            f"Wrote {path or 'the backup'}.",
            "It is encrypted, and cannot be restored without its passphrase."
            if passphrase
            else "It holds the key and is not encrypted, so whoever has it can log in to your "
            "accounts: keep it like a password.",
            "Local calendars outside the home are not in it.",
        )

    run(settings, back_up)


def _check_place(file: Path, home: Path, force: bool) -> None:
    if file.resolve().is_relative_to(home.resolve()):
        raise OwnerError(f"a backup has to outlast the home: put it outside {home}")
    if file.exists() and not file.is_file():
        raise OwnerError(f"{file} is no regular file: give - to write to standard output")
    if file.exists() and not force:
        raise OwnerError(f"{file} exists: choose another name, or replace it with --force")


def _send(data: bytes) -> None:
    """Under PYTHONUNBUFFERED, a write to a full disk or a closing pipe is short and no error."""
    rest = memoryview(data)
    try:
        while rest:
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        raise OwnerError(f"the backup was not written whole: {error.strerror}") from error


def _new_passphrase(settings: Settings) -> str | None:
    if settings.backup_passphrase:
        return settings.backup_passphrase.get_secret_value()
    return ask("A passphrase for the backup", secret=True, twice=True) if at_terminal() else None


@click.command()
@click.argument("file", type=click.File("rb"))
@json_option
def restore(file: BinaryIO, as_json: bool) -> None:
    """Fill an empty home, on either database, from a backup, or with - from standard input."""
    settings = load_settings()
    if file.isatty():
        raise OwnerError("with -, standard input is the backup: redirect it")
    data = file.read()
    passphrase = _stored_passphrase(settings) if is_encrypted(data) else ""
    with progress("Restoring the backup"):
        notes = restore_backup(settings, data, passphrase)
    try:
        load_settings(backup_passphrase=None)  # That one may be set for this command alone.
    except OwnerError as error:  # They may name a file that this machine lacks.
        notes.append(f"Mend its {FILE_NAME} before anything else: {error}")
    if as_json:
        print_json({"home": str(settings.home), "notes": notes})
    else:
        say(f"Restored it to {settings.home}. `kalender doctor` tries its accounts.", *notes)


def _stored_passphrase(settings: Settings) -> str:
    if settings.backup_passphrase:
        return settings.backup_passphrase.get_secret_value()
    # A secret is read from the terminal itself, also where standard input is the backup.
    if not (at_terminal() or sys.stderr.isatty()):
        raise OwnerError(
            "the backup is encrypted: set KALENDER_BACKUP_PASSPHRASE, or restore it at a terminal"
        )
    return ask("The backup's passphrase", secret=True)


@click.command("rotate-key")
@click.option(
    "--new-key-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take the new key from this file. Needed where the settings give the key.",
)
@yes_option
@json_option
def rotate_key(new_key_file: Path | None, yes: bool, as_json: bool) -> None:
    """Seal everything under a new key. Accounts, tokens, ids and undo keep working."""
    secret = _new_key(new_key_file) if new_key_file else None

    async def rotate(gateway: Gateway) -> None:
        key = gateway.store.key
        rekey.check_rotation(gateway.store, secret)
        if not yes:
            confirm("Replace the key? Copies of the present one will no longer open this home.")
        with progress("Sealing everything anew"):
            await rekey.rotate_key(gateway.store, secret)
        if as_json:
            print_json({"key_file": str(key.file if key.is_own else new_key_file)})
            return
        say(
            f"Everything is sealed under the new key in {key.file}. Running servers here follow it."
            if key.is_own
            else f"Everything is sealed under the key in {new_key_file}. Give that to every "
            "kalender process now, in place of the old one: until then they refuse all calls. "
            "If you use `connect --write` or `service install`, run them again with it.",
            "Earlier backups still open with the key that is in them.",
        )

    run(load_settings(), rotate)


def _new_key(file: Path) -> str:
    """Read as the settings will read it: a key that they refuse would lock the owner out."""
    if not file.is_file():
        raise OwnerError(f"{file} is no regular file, so the key would be gone once it is read")
    return read_secret(file, "--new-key-file").strip()


@click.command("reset-key")
@yes_option
@json_option
def reset_key(yes: bool, as_json: bool) -> None:
    """Go on with a new key, after the old one is lost for good."""

    async def reset(gateway: Gateway) -> None:
        rekey.check_key_is_lost(gateway.store)
        if not yes:
            note(
                "This drops all that the lost key sealed: every account's settings and login, the "
                "undo history, notices' receivers, feedback and event ids. Accounts, calendars, "
                "accesses and shares stay."
            )
            confirm("Is the key gone for good?")
        await rekey.reset_key(gateway.store)
        names = [account.name for account in gateway.accounts.directory.accounts()]
        if as_json:
            print_json({"needs_login": names})
            return
        say(
            "The home has a new key. Give each account its keys again:",
            *(f"  kalender account login {name}" for name in names),
        )

    run(load_settings(), reset)
