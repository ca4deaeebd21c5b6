<#
.SYNOPSIS
Installs or upgrades tonguereport, and prepares the clinic's folder. It can be run again at any time.
.PARAMETER Clinic
The folder for the settings, photos, reports and archive. Settings that are there already are left alone.
.PARAMETER Lang
The language of new settings: en or zh. The default is that of Windows.
.PARAMETER AtBoot
Also start the review station whenever the computer starts.
#>
# Keep this file ASCII: Windows PowerShell 5.1 reads it in the system's code page.
#Requires -RunAsAdministrator
param(
    [string] $Clinic = "$env:SystemDrive\clinic",
    [ValidateSet('en', 'zh')] [string] $Lang = $(if ($PSUICulture -like 'zh*') { 'zh' } else { 'en' }),
    [switch] $AtBoot
)
$ErrorActionPreference = 'Stop'

$source = Split-Path $PSScriptRoot
$Clinic = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Clinic)
$python = Join-Path $env:ProgramFiles 'Python315\python.exe'
$bash = Join-Path "$env:SystemDrive\" 'msys64\usr\bin\bash.exe'  # WeasyPrint looks for Pango under C:\msys64.
$venv = Join-Path $env:ProgramFiles 'tonguereport'
$command = Join-Path $venv 'command\tonguereport.exe'
$settings = Join-Path $Clinic 'tonguereport.toml'
$wingetOptions = '--exact', '--source', 'winget', '--accept-package-agreements', '--accept-source-agreements'
$hasWinget = [bool] (Get-Command winget -ErrorAction SilentlyContinue)

# PowerShell carries on after a program has failed.
function Assert-Done($step) {
    if ($LASTEXITCODE) { throw "$step failed with exit code $LASTEXITCODE. Mend the cause above, and run this again." }
}

function Install-Missing($file, $package, $extraOptions) {
    if ($hasWinget -and -not (Test-Path -LiteralPath $file)) {
        winget install --id $package @wingetOptions @extraOptions
    }
    if (-not (Test-Path -LiteralPath $file)) { throw "$file is missing. Install $package there, and run this again." }
}

function Install-Prerequisites {
    Install-Missing $python 'Python.Python.3.15' @('--scope', 'machine')
    Install-Missing $bash 'MSYS2.MSYS2' @()
    # PyTorch needs a recent C++ runtime. winget also reports a failure when the newest is there already.
    if ($hasWinget) { winget install --id 'Microsoft.VCRedist.2015+.x64' @wingetOptions }
    # Updating MSYS2's own core ends its shell, so the first pass may fail and the second finishes.
    & $bash -lc 'pacman -Syu --noconfirm'
    & $bash -lc 'pacman -Syu --noconfirm --needed mingw-w64-ucrt-x86_64-pango'
    Assert-Done 'Installing Pango'
}

function Install-Program {
    # Another Python's libraries cannot be kept.
    $origin = Join-Path $venv 'pyvenv.cfg'
    $same = (Test-Path -LiteralPath $origin) -and [IO.File]::ReadAllText($origin).Contains((Split-Path $python))
    if ($same) { & $python -m venv $venv } else { & $python -m venv $venv --clear }
    Assert-Done 'Making the Python environment'
    & (Join-Path $venv 'Scripts\python.exe') -m pip install $source
    Assert-Done 'Installing tonguereport'
    # The command gets a folder to itself, so that this environment's python.exe stays off the path.
    $folder = Split-Path $command
    New-Item -ItemType Directory -Force $folder | Out-Null
    Copy-Item (Join-Path $venv 'Scripts\tonguereport.exe') $command
    $path = [Environment]::GetEnvironmentVariable('Path', 'Machine')
    if (($path -split ';') -notcontains $folder) {
        [Environment]::SetEnvironmentVariable('Path', "$path;$folder", 'Machine')
    }
}

function Initialize-Clinic {
    if (-not (Test-Path -LiteralPath $Clinic)) { New-Item -ItemType Directory $Clinic | Out-Null }
    if (-not (Get-ChildItem -LiteralPath $Clinic)) {
        # A new folder on C: is open to every account. Keep it to this user, Administrators, the system, and
        # Local Service, which runs the station. Their numbers are the same in every language of Windows.
        $allowed = "$env:USERDOMAIN\$env:USERNAME", '*S-1-5-32-544', '*S-1-5-18', '*S-1-5-19'
        icacls $Clinic /inheritance:r /grant:r @($allowed | ForEach-Object { "${_}:(OI)(CI)F" })
        Assert-Done "Closing $Clinic to other users"
    }
    & $command init $Clinic --lang $Lang
    Assert-Done 'Writing the settings'
    New-Item -ItemType Directory -Force (Join-Path $Clinic 'photos') | Out-Null
    [IO.File]::WriteAllText($settings, ([IO.File]::ReadAllText($settings) -replace '(?m)^# (?=(archive|photos) =)'))
}

function Register-Station {
    # The station learns the computer's addresses as it starts, so it waits for the network.
    $trigger = New-ScheduledTaskTrigger -AtStartup
    $trigger.Delay = 'PT1M'
    # By default a task runs at low priority, only on mains power, and for three days at most.
    $limits = New-ScheduledTaskSettingsSet -Priority 5 -ExecutionTimeLimit ([TimeSpan]::Zero) `
        -AllowStartIfOnBatteries -DontStopIfGoingOnBatteries
    Register-ScheduledTask -TaskName tonguereport -Trigger $trigger -Settings $limits `
        -Action (New-ScheduledTaskAction -Execute $command -Argument serve -WorkingDirectory $Clinic) `
        -Principal (New-ScheduledTaskPrincipal -UserId LOCALSERVICE -LogonType ServiceAccount) | Out-Null
}

Install-Prerequisites
# Windows cannot replace the files of a station that is running.
$registered = Get-ScheduledTask -TaskName tonguereport -ErrorAction SilentlyContinue
if ($registered) { Stop-ScheduledTask -TaskName tonguereport }
try {
    Install-Program
    if (-not (Test-Path -LiteralPath $settings)) { Initialize-Clinic }
    & $command doctor --settings $settings
    Assert-Done 'The check'
    if ($AtBoot -and -not $registered) { Register-Station; $registered = $true }
} finally {
    if ($registered) { Start-ScheduledTask -TaskName tonguereport }
}
Write-Host "tonguereport is installed. To use it, open a new PowerShell window and type: cd '$Clinic'"
