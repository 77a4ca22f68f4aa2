# SPDX-License-Identifier: GPL-2.0
# scripts/package puts the files in the source directory, defines the macros package_version,
# module_requires and maintainer, and appends the changelog.

%global debug_package %{nil}
%global _build_id_links none
%global module_directory %{_usrsrc}/amd-ibs-%{version}

Name:           ibstool
Version:        %{package_version}
Release:        1
Summary:        Inspect, explain and test AMD Instruction-Based Sampling
License:        GPL-2.0-only
Group:          Development/Tools
Packager:       %{maintainer}
ExclusiveArch:  x86_64
Suggests:       amd-ibs-dkms

%description
This program shows what a machine's IBS can do and what prevents its use,
explains perf events and raw registers, and tests the active driver.

%package -n amd-ibs-dkms
Summary:        Perf driver for AMD Instruction-Based Sampling (DKMS)
Group:          System/Kernel
BuildArch:      noarch
Requires:       %{module_requires}
Requires(post): dkms
Requires(preun): dkms
Recommends:     ibstool perf

%description -n amd-ibs-dkms
This module replaces the IBS driver that is built into Linux, on AMD Zen
processors. It adds named events, filters and branch records. So far it has run
only on an emulated processor.

DKMS builds it for Linux 6.8 and later. Installing does not load it.

%install
cd %{_sourcedir}
mkdir -p %{buildroot}%{_usrsrc} %{buildroot}%{_docdir}/amd-ibs-dkms
cp -r module %{buildroot}%{module_directory}
cp Documentation/admin-guide/*.rst %{buildroot}%{_docdir}/amd-ibs-dkms
install -D -s ibstool %{buildroot}%{_bindir}/ibstool
install -D -m 644 LICENSE %{buildroot}%{_datadir}/licenses/ibstool/LICENSE
install -D -m 644 LICENSE %{buildroot}%{_datadir}/licenses/amd-ibs-dkms/LICENSE
install -D -m 644 ibstool.1 %{buildroot}%{_mandir}/man1/ibstool.1
install -D -m 644 bash/ibstool %{buildroot}%{_datadir}/bash-completion/completions/ibstool
install -D -m 644 _ibstool %{buildroot}%{_datadir}/zsh/site-functions/_ibstool
install -D -m 644 ibstool.fish %{buildroot}%{_datadir}/fish/vendor_completions.d/ibstool.fish

# A kernel that the module cannot be built for must not fail the transaction.
%post -n amd-ibs-dkms
dkms add -m amd-ibs -v %{version} --rpm_safe_upgrade || :
dkms install -m amd-ibs -v %{version} || :

%preun -n amd-ibs-dkms
dkms remove -m amd-ibs -v %{version} --all --rpm_safe_upgrade || :

%files
%license %{_datadir}/licenses/ibstool
%{_bindir}/ibstool
%{_mandir}/man1/ibstool.1*
%{_datadir}/bash-completion/completions/ibstool
%{_datadir}/zsh/site-functions/_ibstool
%{_datadir}/fish/vendor_completions.d/ibstool.fish

%files -n amd-ibs-dkms
%license %{_datadir}/licenses/amd-ibs-dkms
%doc %{_docdir}/amd-ibs-dkms
%{module_directory}
